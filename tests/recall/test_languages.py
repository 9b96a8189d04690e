"""Recall in many languages, with no setting. The texts are model-written."""
# ruff: noqa: E501

import sys
from typing import NamedTuple

import pytest

from memory_honcho.language import word_forms
from memory_honcho.recall import terms
from support.helpers import tell
from support.recalling import best, chatter, recalled, searched


class Sample(NamedTuple):
    fact: str
    question: str
    inflected: str  # a word of the fact in another form; where words have one form, inside another phrase
    small_talk: str
    yesterday: str
    elsewhere: str  # a question on another matter


SAMPLES = {
    code: Sample(*line.split("|"))
    for code, line in {
        "en": "My bicycles are in the cellar.|Where is my bicycle?|cellars|Thanks a lot!|What did we discuss yesterday?|Where is the volcano?",
        "es": "Mis bicicletas están en el sótano.|¿Dónde están mis bicicletas?|¿Y la bicicleta?|¡Muchas gracias!|¿De qué hablamos ayer?|¿Dónde están los volcanes?",
        "fr": "Mes chevaux sont dans la grange.|Où sont mes chevaux ?|Et les granges ?|Merci beaucoup !|De quoi avons-nous parlé hier ?|Où sont les volcans ?",
        "de": "Meine Fahrräder stehen im Keller.|Wo stehen meine Fahrräder?|Wo ist das Fahrrad?|Vielen Dank!|Worüber haben wir gestern gesprochen?|Wo ist der Vulkan?",
        "it": "Le mie biciclette sono in cantina.|Dove sono le mie biciclette?|E la bicicletta?|Grazie mille!|Di cosa abbiamo parlato ieri?|Dove sono i vulcani?",
        "pt": "Os meus cavalos estão no celeiro.|Onde estão os meus cavalos?|E o meu cavalo?|Muito obrigado!|Sobre o que falamos ontem?|Onde estão os vulcões?",
        "nl": "Mijn fietsen staan in de kelder.|Waar staan mijn fietsen?|Waar is de fiets?|Dank je wel!|Wat hebben we gisteren besproken?|Waar is de vulkaan?",
        "sv": "Mina cyklar står i källaren.|Var står mina cyklar?|Har jag en källare?|Tack så mycket!|Vad pratade vi om i går?|Var är vulkanen?",
        "fi": "Minun autoni on vihreä.|Muistatko, minkä värinen minun autoni on?|Entä autolla?|Kiitos paljon!|Mistä puhuimme eilen?|Missä tulivuori on?",
        "tr": "Kedimin adı Pamuk.|Kedimin adı neydi?|Benim kedim nasıl?|Çok teşekkür ederim!|Dün ne konuştuk?|Yanardağ nerede?",
        "pl": "Mój rower stoi w piwnicy.|Gdzie stoi mój rower?|Co z rowerem?|Dziękuję bardzo!|O czym rozmawialiśmy wczoraj?|Gdzie jest wulkan?",
        "cs": "Kočku mám doma.|Kde mám kočku?|kočka?|Děkuji moc!|O čem jsme včera mluvili?|Kde je sopka?",
        "ru": "Мою кошку зовут Ёлка.|Как зовут мою кошку?|Что с кошкой?|Спасибо большое!|О чём мы говорили вчера?|Где находится вулкан?",
        "uk": "Мій велосипед стоїть у підвалі.|Де стоїть мій велосипед?|Що з велосипедом?|Дуже дякую!|Про що ми говорили вчора?|Де є вулкан?",
        "el": "Ο κήπος μου έχει λεμονιές.|Τι έχει ο κήπος μου;|του κήπου|Ευχαριστώ πολύ!|Τι είπαμε χθες;|Πού είναι το ηφαίστειο;",
        "ar": "سيارتي في المرآب.|أين سيارتي؟|ماذا عن السيارة؟|شكرا جزيلا!|عن ماذا تحدثنا أمس؟|أين البركان؟",
        "fa": "کتابها روی میز است.|کتابها کجا است؟|کتاب؟|خیلی ممنون!|دیروز درباره چه صحبت کردیم؟|آتشفشان کجا است؟",
        "he": "הכלב שלי ישן במטבח.|איפה הכלב שלי ישן?|כלבים?|תודה רבה!|על מה דיברנו אתמול?|איפה הר הגעש?",
        "hi": "मेरी किताबें अलमारी में हैं।|मेरी किताबें कहाँ हैं?|किताबों का क्या हुआ?|बहुत धन्यवाद!|हमने कल क्या बात की?|ज्वालामुखी कहाँ है?",
        "zh": "我的自行车在地下室。|我的自行车在哪里？|骑自行车去吧|好的，谢谢！|我们昨天聊了什么？|火山在哪里？",
        "ja": "私は毎朝パンを焼きます。|私は毎朝何を焼きますか？|パンを焼いた？|ありがとうございます！|昨日は何を話しましたか？|火山はどこですか？",
        "ko": "제 자전거는 지하실에 있어요.|제 자전거는 어디에 있어요?|자전거를 탈까?|정말 감사합니다!|어제 무슨 얘기했지?|화산은 어디에 있어요?",
    }.items()
}


@pytest.fixture(autouse=True)
def unrelated_turns(memory):
    chatter(memory, 150, days_ago=90)


@pytest.mark.parametrize("code", SAMPLES)
def test_a_question_an_inflected_word_small_talk_and_yesterday(memory, code):
    sample = SAMPLES[code]
    tell(memory, sample.fact, sample.small_talk, days_ago=30)
    tell(memory, "4711 0815", days_ago=1)
    assert best(memory, sample.question) == sample.fact
    assert best(memory, sample.inflected) == sample.fact
    assert recalled(memory, sample.small_talk) == []
    assert recalled(memory, sample.yesterday) == ["4711 0815"]
    assert recalled(memory, sample.elsewhere) == []


@pytest.mark.parametrize("question", ["Miről beszéltünk tegnap?", "Despre ce am discutat ieri?"])
def test_yesterday_in_a_language_that_has_data_but_no_cues(memory, question):
    tell(memory, "4711 0815", days_ago=1)
    assert recalled(memory, question) == ["4711 0815"]


def test_function_words_alone_recall_nothing(memory):
    tell(memory, "Questo però è molto lontano.")
    assert recalled(memory, "Quanto è lontano, per me?") == ["Questo però è molto lontano."]
    assert recalled(memory, "Questo è molto caldo, però?") == []


def test_vowel_signs_tell_words_apart(memory):
    tell(memory, "চাল কিনেছি।", "চুল কেটেছি।")
    assert recalled(memory, "চাল") == ["চাল কিনেছি।"]
    assert searched(memory, "চুল") == ["চুল কেটেছি।"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("כֶּלֶב", "כלב"),
        ("مَدْرَسَة", "مدرسة"),
        ("أحمد", "احمد"),
        ("Đakovo", "Dakovo"),
        ("Gøta", "Gota"),
        ("Łeba", "Leba"),
        ("Bakı", "Baki"),
        ("Bakı", "BAKI"),
        ("Kırık", "KIRIK"),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_either_spelling_finds_the_other(memory, one, other, order):
    said, asked = (one, other)[::order]
    tell(memory, said)
    assert recalled(memory, asked) == [said]


def test_recall_works_without_the_stemmers(memory, monkeypatch, request):
    monkeypatch.setitem(sys.modules, "Stemmer", None)
    for cached in (word_forms._stemmer, terms.word_term):
        cached.cache_clear()
        request.addfinalizer(cached.cache_clear)
    for code in ("en", "pl", "cs"):
        tell(memory, SAMPLES[code].fact)
        assert best(memory, SAMPLES[code].inflected) == SAMPLES[code].fact
