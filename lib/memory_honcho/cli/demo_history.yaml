# Invented, and model-written. One fact is wrong on purpose: it is the sister who plays the cello.
chats:
- chat: home
  host: hermes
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
        - {kind: profile, text: Their daughter Mia is allergic to peanuts, quote: My daughter Mia is allergic to peanuts, essential: true}
- chat: orchard
  host: claude-code
  project: orchard
  days_ago: 21
  turns:
    - said: In this repo, run the tests before every commit. Why does the harvest report time out?
      reply: It loads each tree's readings with a query of its own. One join would take it from 4,000 queries to one.
      facts:
        - {kind: instruction, text: Run the tests before every commit, scope: orchard, quote: run the tests before every commit}
    - said: Speed up the report. The staging database is Postgres 16, on port 5433.
      reply: Done, and the tests pass. The report now takes 0.4 s on staging.
      steps: |
        branch: main
        edited: orchard/reports/harvest.py
        failed: pytest
        error: OperationalError: connection refused, is the server running on that host?
        said: The tests need the database container, which make starts.
        ran: make test
      facts:
        - {kind: detail, text: "The staging database is Postgres 16, on port 5433", scope: orchard, quote: "The staging database is Postgres 16, on port 5433"}
- chat: telegram-mei
  host: openclaw
  days_ago: 16
  turns:
    - by: mei
      said: 请用中文回答。我住在杭州，周末想去西湖附近吃饭，我吃素。
      reply: 灵隐寺附近有几家很好的素食餐厅。周末人多，建议提前订位。
      facts:
        - {kind: instruction, text: 请用中文回答, quote: 请用中文回答}
        - {kind: profile, text: 住在杭州，吃素, quote: 我住在杭州，周末想去西湖附近吃饭，我吃素}
- chat: home
  host: hermes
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
  host: openclaw
  days_ago: 9
  turns:
    - by: layla
      said: أعمل ممرضة في عمّان وأفضّل الإجابات القصيرة. كيف أنام جيدًا بعد مناوبة ليلية؟
      reply: غرفة مظلمة وباردة، ولا قهوة في آخر 6 ساعات من المناوبة.
      facts:
        - {kind: instruction, text: تفضّل الإجابات القصيرة, quote: أفضّل الإجابات القصيرة}
        - {kind: profile, text: تعمل ممرضة في عمّان, quote: أعمل ممرضة في عمّان}
- chat: book-club
  host: openclaw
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
  host: claude-code
  project: orchard
  days_ago: 4
  turns:
    - said: Let's add frost alerts. Send one when the forecast drops below 2 °C.
      reply: The alert and its tests are written. Still open is who gets the message at night.
      steps: |
        branch: frost-alerts
        edited: orchard/alerts.py
        failed: make test
        error: TypeError: can't compare offset-naive and offset-aware datetimes
        said: The forecast comes in UTC, and the sensor readings have no time zone.
        edited: orchard/readings.py
        ran: make test
      facts:
        - {kind: detail, text: A frost alert is sent when the forecast drops below 2 °C, scope: orchard, quote: Send one when the forecast drops below 2 °C}
- chat: home
  host: hermes
  days_ago: 1
  turns:
    - said: My sister is staying next month. Cello practice every morning, so we need a rug for the spare room.
      reply: A thick wool rug on a felt underlay will soften the sound most. About 2 by 3 m should do.
      facts:
        - {kind: profile, text: Plays the cello every morning, quote: Cello practice every morning}
        - {kind: detail, text: Wants a rug for the spare room, quote: we need a rug for the spare room}
- chat: orchard
  host: codex
  project: orchard
  days_ago: 18
  turns:
    - said: We build with uv, and the tests run with make test. Add a soil moisture column. And don't add comments that repeat the code.
      reply: The column and its migration are in, and the client is generated anew.
      steps: |
        branch: main
        edited: client/api.ts
        failed: make check
        error: error: client/api.ts differs from the schema, and is stale
        said: client/api.ts is generated from openapi.yaml, so do not edit it by hand.
        edited: openapi.yaml
        ran: make client
        ran: make check
      facts:
        - {kind: detail, text: The project is built with uv, scope: orchard, quote: We build with uv}
        - {kind: detail, text: The tests run with make test, scope: orchard, quote: the tests run with make test}
        - {kind: detail, text: Did not want comments that repeat the code, quote: don't add comments that repeat the code}
    - said: We deploy by pushing a tag. Readings stay in Postgres, since a second database is not worth it for 400 trees.
      reply: Understood. I will leave the time series store out of the plan.
      facts:
        - {kind: detail, text: A release is deployed by pushing a tag, scope: orchard, quote: We deploy by pushing a tag}
        - {kind: detail, text: "Readings stay in Postgres: a second database is not worth it for 400 trees", scope: orchard, quote: "Readings stay in Postgres, since a second database is not worth it for 400 trees"}
- chat: ledger
  host: claude-code
  project: ledger
  days_ago: 14
  turns:
    - said: Never edit a migration that has been merged. Amounts are whole cents, not floats. Why is the March total off by one?
      reply: The importer rounded each line as a float. It parses to cents now, and March adds up.
      steps: |
        branch: main
        failed: cargo test
        error: error: assertion failed, the monthly total does not match the statement
        said: Each line is rounded as a float before it is summed.
        edited: src/import/csv.rs
        ran: cargo test
      facts:
        - {kind: instruction, text: Never edit a migration that has been merged, scope: ledger, quote: Never edit a migration that has been merged}
        - {kind: detail, text: "Amounts are whole cents, not floats", scope: ledger, quote: "Amounts are whole cents, not floats"}
    - said: Statements are imported as CSV for now.
      reply: Then I will keep the CSV reader as the only importer.
      facts:
        - {kind: detail, text: Bank statements are imported as CSV, scope: ledger, quote: Statements are imported as CSV for now}
- chat: ledger
  host: codex
  project: ledger
  days_ago: 2
  turns:
    - said: The bank now gives us OFX, so switch the importer to that. Again, take out the comments that only repeat the code.
      reply: OFX files import, and the comments are gone. Transfers between accounts are still counted twice.
      steps: |
        branch: ofx
        edited: src/import/ofx.rs
        ran: cargo test
      facts:
        - {kind: detail, text: Bank statements are imported as OFX, scope: ledger, quote: The bank now gives us OFX, replaces: Bank statements are imported as CSV}
        - {kind: detail, text: Asked to take out comments that only repeat the code, quote: take out the comments that only repeat the code}
- chat: orchard-old
  host: claude-code
  project: orchard-old
  days_ago: 40
  turns:
    - said: This is my old copy of the orchard repo. The sensors report every 15 minutes, so how much is that in a year?
      reply: About 35,000 readings for each sensor.
      facts:
        - {kind: detail, text: The sensors report every 15 minutes, scope: orchard-old, quote: The sensors report every 15 minutes}
- chat: home
  host: demiurge
  days_ago: 33
  turns:
    - said: I don't eat meat, and I'm training for a half marathon. What is a good dinner before a long run?
      reply: Pasta with white beans and tomato, and not too much fibre.
      facts:
        - {kind: profile, text: Does not eat meat, quote: I don't eat meat}
        - {kind: profile, text: Is training for a half marathon, quote: I'm training for a half marathon, ended_days_ago: 3}
- chat: home
  host: hermes
  days_ago: 3
  turns:
    - said: The half marathon is done! We want to celebrate, and I'm vegetarian, though I do eat eggs. Any ideas?
      reply: Congratulations. A big shakshuka with warm bread is easy to share.
      facts:
        - {kind: profile, text: Is vegetarian and eats eggs, quote: "I'm vegetarian, though I do eat eggs"}

# What tidying made of those facts.
tidied:
- form: merge
  kind: profile
  text: "Is vegetarian: no meat, but eats eggs"
  from: [Does not eat meat, Is vegetarian and eats eggs]
- form: brief
  kind: profile
  text: Built with uv. The tests run with make test, and a release is deployed by pushing a tag.
  from: [The project is built with uv, The tests run with make test, A release is deployed by pushing a tag]
- form: suggestion
  kind: detail
  text: Do not write comments that only repeat the code
  from: [Did not want comments that repeat the code, Asked to take out comments that only repeat the code]

# Each is played as the first turn of a new chat.
today:
- host: hermes
  said: Book dinner for the three of us, somewhere near the river.
  reply: I have a table for three at half past seven. The kitchen has vegetarian dishes, and knows about the peanuts.
- host: codex
  project: ledger
  said: Let's carry on. Why are transfers counted twice?
  reply: Each one is in both accounts' statements. I now match them by date and amount.
- host: openclaw
  said: What is our landlord called?
  reply: Rui.
- host: claude-code
  project: orchard
  said: "The frost alert crashes on staging: TypeError: can't compare offset-naive and offset-aware datetimes"
  reply: It is the same fault as before, in the staging database's readings. They are read as UTC now.
