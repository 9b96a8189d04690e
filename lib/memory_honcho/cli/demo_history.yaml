# Invented, and model-written. One item is wrong on purpose: it is the sister who plays the cello.
- chat: home
  days_ago: 27
  turns:
    - said: Always answer in metric, please. How far is it from our flat in Lyon to Annecy?
      reply: About 145 km, or an hour and a half by car.
      facts:
        - {kind: instruction, text: Always answer in metric, quote: Always answer in metric}
        - {kind: profile, text: Lives in Lyon, quote: our flat in Lyon}
    - said: Good. We'll take a picnic. My daughter Mia is allergic to peanuts, so nothing with satay.
      reply: A lentil salad, cheese and apricots travel well. Check the label on any biscuits for traces of peanut.
      facts:
        - {kind: profile, text: Their daughter Mia is allergic to peanuts, quote: My daughter Mia is allergic to peanuts}
- chat: orchard
  project: orchard
  days_ago: 21
  turns:
    - said: In this repo, run the tests before every commit. Why does the harvest report time out?
      reply: It loads each tree's readings with a query of its own. One join would take it from 4,000 queries to one.
      facts:
        - {kind: instruction, text: Run the tests before every commit, scope: orchard, quote: run the tests before every commit}
    - said: Do that. The staging database is Postgres 16, on port 5433.
      reply: Done, and the tests pass. The report now takes 0.4 s on staging.
      facts:
        - {kind: detail, text: "The staging database is Postgres 16, on port 5433", scope: orchard, quote: "The staging database is Postgres 16, on port 5433"}
- chat: telegram-mei
  days_ago: 16
  turns:
    - by: mei
      said: 请用中文回答。我住在杭州，周末想去西湖附近吃饭，我吃素。
      reply: 灵隐寺附近有几家很好的素食餐厅。周末人多，建议提前订位。
      facts:
        - {kind: instruction, text: 请用中文回答, quote: 请用中文回答}
        - {kind: profile, text: 住在杭州，吃素, quote: 我住在杭州，周末想去西湖附近吃饭，我吃素}
- chat: home
  days_ago: 12
  turns:
    - said: We finally moved to Porto! Our landlord is called Rui. What do I need for a parking permit?
      reply: Welcome to Porto. You will need proof of your address, the car's registration and your tax number.
      facts:
        - {kind: profile, text: Lives in Porto, quote: We finally moved to Porto, replaces: Lives in Lyon}
        - {kind: detail, text: Their landlord is called Rui, quote: Our landlord is called Rui}
    - said: Where could we have dinner near the river on a weeknight?
      reply: Try the streets behind the Ribeira, which are quieter than the quay. Most kitchens open at half past seven.
- chat: telegram-layla
  days_ago: 9
  turns:
    - by: layla
      said: أعمل ممرضة في عمّان وأفضّل الإجابات القصيرة. كيف أنام جيدًا بعد مناوبة ليلية؟
      reply: غرفة مظلمة وباردة، ولا قهوة في آخر 6 ساعات من المناوبة.
      facts:
        - {kind: instruction, text: تفضّل الإجابات القصيرة, quote: أفضّل الإجابات القصيرة}
        - {kind: profile, text: تعمل ممرضة في عمّان, quote: أعمل ممرضة في عمّان}
- chat: book-club
  group: true
  days_ago: 6
  turns:
    - said: I can host on the first Thursday of each month. What should we read next?
      reply: You all liked short novels, so perhaps Invisible Cities, by Italo Calvino.
      facts:
        - {kind: detail, text: Hosts the book club on the first Thursday of each month, quote: I can host on the first Thursday of each month}
    - {by: mei, said: 这本书有中文版吗？, reply: 有，中文书名是《看不见的城市》。}
    - {by: layla, said: وهل توجد ترجمة عربية؟, reply: نعم، بعنوان «مدن لا مرئية».}
- chat: orchard
  project: orchard
  days_ago: 4
  turns:
    - said: Let's add frost alerts. Send one when the forecast drops below 2 °C.
      reply: The alert and its tests are written. Still open is who gets the message at night.
- chat: home
  days_ago: 1
  turns:
    - said: My sister is staying next month. Cello practice every morning, so we need a rug for the spare room.
      reply: A thick wool rug on a felt underlay will soften the sound most. About 2 by 3 m should do.
      facts:
        - {kind: profile, text: Plays the cello every morning, quote: Cello practice every morning}
        - {kind: detail, text: Wants a rug for the spare room, quote: we need a rug for the spare room}
