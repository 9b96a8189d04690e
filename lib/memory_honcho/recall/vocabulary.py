"""What a query's words are worth, as far as that can be known without a model. All are folded."""

from ..base.text import fold


def _words(text: str) -> frozenset[str]:
    return frozenset(fold(text).split())


# A message made only of these asks for nothing.
PLEASANTRIES = _words("""
    thanks thank thx ty cheers ok okay k kk yes yeah yep yup no nope nah sure fine alright great good nice cool
    awesome perfect excellent wonderful lovely brilliant wow lol haha hmm oh ah hi hello hey bye goodbye morning
    evening night please sorry got sounds makes sense understood noted done right welcome lot helps helped helpful
    appreciate appreciated works later see
    gracias vale hola merci salut danke hallo obrigado obrigada grazie ciao
    спасибо большое ок хорошо ладно да нет привет пока понятно отлично
    谢谢 謝謝 谢谢你 多谢 感谢 谢了 好 好的 好吧 嗯 嗯嗯 行 可以 收到 明白 明白了 知道了 你好 再见 哈哈 没问题 是的 对
    ありがとう ありがとうございます はい いいえ うん 了解 了解です わかりました こんにちは おはよう おやすみ
    감사합니다 고마워 고마워요 고맙습니다 네 응 아니요 알겠습니다 안녕 안녕하세요
""")

FIRST_PERSON = _words("""
    i me my mine myself we us our ours
    mi mis yo mon ma mes je j moi mein meine meinen meinem meiner ich mir meu minha eu mio mia
    я меня мне мой моя моё мои моей моего моему мою моих мы нас нам наш наша
""")
FIRST_PERSON_CHARS = "我咱私僕俺내제나저우"

# A short message with one of these leans on the turns before it.
REFERRING = _words("""
    he him his she her hers they them their it its that those there one ones else also too and
    он она оно они его её их ему ей это там а
""")
REFERRING_CHARS = "他她它那呢彼그"

STOP_WORDS = (
    FIRST_PERSON
    | REFERRING
    | _words("""
    a about above after again against all am an any anything anyone are aren as at be because been before being
    below between both but by can cannot could couldn d did didn do does doesn doing don done down during each
    either ever few for from further had hadn has hasn have haven having here herself himself how if in into is
    isn itself just let ll m may might more most much must many neither no nor not now of off on once only or other
    ought out over own re s same shall should shouldn so some someone something such t than the theirs themselves
    then these this through to under until up us ve very was wasn were weren what whats when where whether which
    while who whom whose why will with within without won would wouldn yet you your yours yourself
    please tell told remind remember recall mention mentioned say said know kind kinds type types sort likely
    el la los las un una de del que qué y en es por para con se lo cómo cuál dónde cuándo
    le les des du et est une qui quoi quel quelle où dans pour pas ce sur avec
    der das den dem ein eine und ist wie wo wann nicht mit von zu für auf
    o os um uma em da na não com qual onde il di che per non
    и в во не что на с со как то все так но ты к у же вы за бы по от о об из ли или если когда где кто чем
    какой какая какое какие какую почему сколько был была было были есть для при про чего
    무엇 뭐 뭐야 뭐지 뭐였지 어디 언제 누구 어떤 무슨 어떻게 내 내가 나는 나의 제 제가 저는 우리
""")
)
# Grammar, in scripts that are searched by the character.
STOP_RUNS = """
    为什么 怎么样 是不是 有没有 什么 什麼 怎么 怎麼 哪里 哪裡 哪儿 哪个 哪些 多少 可以 应该 應該 我们 我們 你们 他们
    她们 这个 那个 一下 记得 記得 告诉 知道 时候 请问
    的 了 吗 嗎 呢 吧 啊 呀 是 我 你 他 她 它 这 這 那 哪 谁 誰 在 和 也 都 就 不 没 请 给 把 有 么 几
    でしたか でしょうか ですか ますか ください でした ました です ます
    どこ いつ だれ なに なん どれ どの この その あの 私 僕 何 の は を に が と で も か へ
""".split()

# These help to rank, but one of them in common does not make a message relevant.
COMMON_WORDS = PLEASANTRIES | _words("""
    able actually ago already always another answer around ask away back bad best better big bit called case
    change come day days difference different easy end enough even example explain far feel find first get give go
    going happen happened hard help high idea important keep large last learn least less life like little long
    look low make made mean need never new next number often old part people person place point problem put
    question quick really reason recently short show simple since small start still stuff take talk talked thing
    things think three time times today try two use used using want way ways week well whole word work world write
    year years discuss discussed month yesterday
""")

# The forms that a stemmer cannot join.
IRREGULAR = """
    begin began begun, break broke broken, bring brought, build built, buy bought, catch caught, child children,
    choose chose chosen, come came, draw drew drawn, drink drank drunk, drive drove driven, eat ate eaten,
    fall fell fallen, feed fed, feel felt, fight fought, find found, fly flew flown, foot feet,
    forget forgot forgotten, get got gotten, give gave given, go went gone, grow grew grown, hear heard,
    hide hid hidden, hold held, keep kept, knife knives, lead led, learn learnt, leave left, lend lent, lose lost,
    make made, man men, meet met, mouse mice, pay paid, ride rode ridden, run ran, see saw seen, sell sold,
    send sent, shoot shot, sing sang sung, sit sat, sleep slept, speak spoke spoken, spend spent, steal stole stolen,
    swim swam, take took taken, teach taught, think thought, throw threw thrown, tooth teeth, wake woke,
    wear wore worn, wife wives, win won, woman women, write wrote written,
    colour color, favourite favorite fave fav, grey gray, theatre theater, tyre tire, allergy allergic
"""

# A word on the left also finds those on the right, for less. People report a change ("I moved") in other
# words than they ask about it ("where do I live?"), and name a thing ("dog") where they ask for its kind.
RELATED = """
    live living address city town home: move relocate live
    work job employer company career profession: job work hire career promote quit resign employer
    car drive: car drive vehicle
    married wife husband partner spouse relationship: marry wife husband partner girlfriend boyfriend divorce single
    mother mom mum: mother mom mum
    father dad: father dad
    parents family: mother mom mum father dad parent sister brother kid family
    kid kids child children: kid child children son daughter
    sibling siblings: sister brother
    grandma grandmother: grandma grandmother granny
    grandpa grandfather: grandpa grandfather
    pet pets animal animals: pet dog cat puppy pup kitten animal
    dog dogs puppy: dog puppy pup
    cat cats kitten: cat kitten kitty
    food eat diet meal dinner lunch dish: eat food allergic allergy vegetarian vegan diet cook recipe meal
    book books novel read: book novel read
    film films movie movies: film movie watch
    music song songs band: music song band concert album
    photo photos picture pictures: photo picture pic
    trip trips travel holiday vacation visit visited: trip travel holiday vacation visit
    ill sick illness health doctor: sick ill health doctor hospital diagnose injury
    study school university college degree education: study school university college degree graduate
    birthday born age: birthday born
    buy bought purchase: buy bought purchase
    friend friends: friend buddy pal
    住: 搬
    工作: 公司 上班 入职 辞职
    живу живет живем: переех* жив*
"""


def _forms() -> dict[str, tuple[str, ...]]:
    groups = (tuple(group.split()) for group in IRREGULAR.split(","))
    return {word: group for group in groups for word in group}


def _related() -> dict[str, tuple[str, ...]]:
    lines = (line.split(":") for line in fold(RELATED).strip().splitlines())
    return {word: tuple(found.split()) for asked, found in lines for word in asked.split()}


FORMS = _forms()
RELATED_WORDS = _related()
