"""What tells a model's scale. One puts unrelated texts at 0.05 and another at 0.7, so no threshold suits both."""

# Model-written. Each request bears on its own statement, and on none of the others.
PAIRS = (
    ("What should I cook on Sunday?", "We had a lentil stew for dinner and everyone loved it."),
    ("Why is my laptop so slow?", "The computer has only four gigabytes of memory."),
    ("Find me a flight to Lisbon.", "I get nervous on planes and always take an aisle seat."),
    ("How often should I water the ferns?", "My houseplants stand by a north window."),
    ("Can I afford a new sofa this month?", "Our budget for furniture is 800 euros."),
    ("Help me train for a half marathon.", "I go running three mornings a week."),
    ("Write a note to my daughter's teacher.", "Our youngest started primary school in September."),
    ("Which record should I put on?", "I mostly listen to jazz and old soul music."),
    ("The query times out, how do I speed it up?", "The database has no index on the orders table."),
    ("Is it safe to take ibuprofen?", "The doctor put me on blood thinners last year."),
    ("When is the van due for a service?", "The mechanic changed the oil and the brake pads in May."),
    ("Draft a request for a pay rise.", "My manager promoted me to team lead, at the same salary."),
    ("Recommend a novel for the beach.", "Detective stories are the only books that I finish."),
    ("What do I wear to the wedding?", "I own one navy suit and a pair of brown shoes."),
    ("How do I stop the puppy chewing things?", "Our dog is a four-month-old spaniel."),
    ("The bedroom is freezing at night.", "Two of the radiators upstairs never get warm."),
    ("Quiz me on irregular verbs.", "I am learning Spanish, and the grammar is hard."),
    ("Which lens is best for portraits?", "I bought a second-hand camera to take up photography."),
    ("Can the landlord keep the deposit?", "The lease on my flat ends in June."),
    ("Suggest an opening for tonight's match.", "I play chess at a club and usually lose with black."),
)
# Where a typical pair is put. Unrelated texts are put at 0.
RELATED = 0.4
