# Everything that the generator can say. Any edit here makes another dataset, and changes its hash.
#
# A statement names its subject once, as {I}, {me} or {my}; [have|has] is the first person's word, then the third's.
# A value is one word that occurs nowhere else in this file, so that an answer is found only where it was planted.

# says:    gives the value        changes: replaces an earlier value, without naming it
#          The first of each is in the question's own words, as some of what people say is.
# misses:  uses the question's words and another value, and leaves the question open
# asks:    the question, mostly in other words than `says`      topic: what a request to forget calls the fact
attributes:
  home:
    values: Leeds Glasgow Cardiff Bristol Norwich Belfast Dundee Exeter Swansea Brighton Aberdeen Plymouth Coventry Durham Inverness Sheffield Leicester Carlisle
    says:
      - "{I} [live|lives] in {value}, a city that is easy to like."
      - "home for {me} is a small flat in {value}."
      - "{I} [have|has] been settled in {value} for a good while."
      - "{my} address is in {value}, a short walk from the station."
    changes:
      - "{I} changed city and [live|lives] in {value} now."
      - "{I} [have|has] packed up and moved to {value} for good."
      - "the removal van has been and gone, and {my} new address is in {value}."
    misses:
      - "{I} once spent a weekend in {value}, but could never live in that city."
      - "{I} thought about living in {value} and decided against that town."
    asks: ["Which city does {who} live in?", "Where is {who} living?", "In what town is {who} based?"]
    topic: "where {I} [live|lives]"
    offers: ["I can look up what is on in any city.", "I can compare rents from town to town, if that helps."]
  employer:
    values: Norvane Brightwick Calderon Tessaly Quillon Marrowby Ostrander Vellacott Hexley Dunmoor Pallister Wrenfield Kestrava Lumsden Ardleigh Fenwright Sorrento Yarborough
    says:
      - "{I} [work|works] for a company called {value}."
      - "{I} [am|is] on the payroll at {value}."
      - "{my} wages come from {value}, which keeps the lights on."
      - "{I} [have|has] a desk at {value}, nine to five."
    changes:
      - "{I} changed employer and [work|works] for a firm called {value} now."
      - "{I} resigned and [have|has] joined the staff of {value}."
      - "{my} old contract is over, and the wages come from {value} instead."
    misses:
      - "{I} turned down an offer to work for a company called {value}."
      - "{I} applied to work at {value} years ago, but that firm never replied."
    asks: ["Which company does {who} work for?", "Who is {who}'s employer?", "What firm employs {who}?"]
    topic: "who pays {my} salary"
    offers: ["I can help with a CV for any company.", "I am happy to draft work emails, too."]
  car:
    values: Volvo Skoda Mazda Toyota Peugeot Renault Subaru Honda Nissan Suzuki Dacia Hyundai Lexus Citroen Vauxhall Mitsubishi Volkswagen Chevrolet
    says:
      - "the car that {I} [drive|drives] is a {value}."
      - "{I} [get|gets] around in a rather battered {value}."
      - "{my} {value} needs new tyres again."
      - "the muddy {value} parked outside belongs to {me}."
    changes:
      - "{I} sold the old car and [drive|drives] a {value} now."
      - "{I} traded the old banger in for a {value}."
      - "{my} last set of wheels went for scrap, and a {value} has taken its place."
    misses:
      - "{I} took a {value} for a test drive and did not buy that car."
      - "{I} had to drive a {value} on holiday, as the hire car."
    asks: ["What make of car does {who} own?", "What does {who} drive?", "Which brand is {who}'s vehicle?"]
    topic: "what {I} [drive|drives]"
    offers: ["I can explain what any car costs to run.", "Ask me if you need a route for a long drive."]
  instrument:
    values: cello clarinet trombone banjo ukulele bassoon saxophone accordion harmonica trumpet mandolin violin piccolo xylophone bagpipes sitar dulcimer harpsichord
    says:
      - "the instrument that {I} [play|plays] is the {value}."
      - "{I} [practise|practises] the {value} for half an hour every evening."
      - "{my} {value} teacher says that the scales are coming along."
      - "{I} [have|has] {value} lessons once a week."
    changes:
      - "{I} dropped the old instrument and [play|plays] the {value} now."
      - "{I} quit the old music lessons and took up the {value} instead."
      - "{my} music teacher suggested a clean switch, so it is only the {value} from here on."
    misses:
      - "{I} [love|loves] hearing someone play the {value}, but never touched that instrument."
      - "{I} saw a busker play the {value}, which looks a hard instrument to learn."
    asks: ["Which instrument does {who} play?", "What musical instrument is {who} learning?"]
    topic: "{my} music lessons"
    offers: ["I can find recordings of almost any instrument.", "I can put a playlist together some time."]
  language:
    values: Portuguese Korean Swahili Finnish Hungarian Icelandic Turkish Mandarin Arabic Hindi Vietnamese Basque Romanian Tagalog Persian Estonian Catalan Swedish
    says:
      - "the language that {I} [am|is] learning is {value}."
      - "{I} [do|does] {value} flashcards on the bus every morning."
      - "{my} evening class has reached the past tense in {value}."
      - "{I} [am|is] wrestling with {value} grammar for a beginners' exam."
    changes:
      - "{I} gave up on the old language and [am|is] learning {value} now."
      - "{I} abandoned the old vocabulary lists and started from scratch with {value}."
      - "{my} evening class was cancelled for good, so it is {value} verbs instead."
    misses:
      - "{I} [have|has] no wish to learn {value}, lovely as the language sounds."
      - "{I} watched a film in {value} without knowing a word of the language."
    asks: ["Which language is {who} learning?", "What foreign language does {who} study?"]
    topic: "which language {I} [am|is] studying"
    offers: ["I can translate from most languages.", "I can explain how any language sounds, if you are curious."]
  sport:
    values: badminton volleyball fencing karate netball lacrosse archery handball judo hockey cricket taekwondo basketball rugby kayaking softball croquet snooker
    says:
      - "{my} one sport is {value}."
      - "{I} [train|trains] with the {value} club twice a week."
      - "{my} weekends mostly go on {value} tournaments, and the bruises show it."
      - "{I} [keep|keeps] fit with {value} and nothing else."
    changes:
      - "{I} changed sport, and it is only {value} now."
      - "{I} left the old team and signed up for {value} instead."
      - "on the physio's advice, {I} swapped all other training for {value}."
    misses:
      - "{I} [watch|watches] {value} on television, but would never take part in that sport."
      - "{I} had to do {value} at school and never went near that sport again."
    asks: ["Which sport does {who} take part in?", "What sport does {who} do for exercise?"]
    topic: "how {I} [keep|keeps] fit"
    offers: ["I can explain the rules of any sport.", "I know some good stretches for after exercise."]
  drink:
    values: espresso rooibos kombucha lemonade cappuccino matcha cocoa chamomile kefir horchata lassi macchiato oolong sarsaparilla cortado eggnog sencha darjeeling
    says:
      - "{my} favourite drink is {value}."
      - "nothing in a cup or glass makes {me} happier than {value}."
      - "{I} [order|orders] {value} every single time, without looking at the menu."
      - "for {me}, no refreshment beats {value}."
    changes:
      - "{I} [have|has] a new favourite drink: {value}."
      - "{I} went right off the old usual and only ever [order|orders] {value} these days."
      - "{my} tastes have shifted, and {value} has taken over the top spot."
    misses:
      - "{I} tried to drink some {value} and could not see why it is anyone's favourite."
      - "{I} bought {value} for a guest, whose favourite drink it is."
    asks: ["What is {who}'s favourite drink?", "Which beverage does {who} like best?"]
    topic: "what {I} [like|likes] to drink"
    offers: ["I have recipes for every kind of drink.", "I can suggest a snack to go with any drink."]
  bank:
    values: Thornbury Aldgrove Penhallow Crestmoor Lindqvist Harrowgate Mossbrook Tavistock Eastlake Redmayne Colebrook Whitlock Stanmere Oakhurst Birchall Kingsmead Ravenhill Ashcombe
    says:
      - "{my} bank account is with {value}."
      - "{my} savings all sit with {value}."
      - "{my} only debit card is from {value}."
      - "{I} [keep|keeps] every penny at the {value} branch on the high street."
    changes:
      - "{I} changed bank, and the account is with {value} now."
      - "{I} closed everything at the old place and transferred the money to {value}."
      - "the switch went through, so {my} savings and debit card are with {value} from here on."
    misses:
      - "a bank called {value} keeps sending {me} leaflets, which go straight in the bin."
      - "{I} read the reviews of {value} and will never open an account at that bank."
    asks: ["Which bank does {who} use?", "Where does {who} have a bank account?"]
    topic: "where {I} [keep|keeps] money"
    offers: ["I can explain how bank fees work.", "I can set up a simple budget whenever you like."]
  locker:
    values: "4817 9352 6104 7729 3586 8241 5963 1478 6650 9018 3327 7495 8806 5139 4672 1894 7263 9541"
    says:
      - "the code for {my} locker is {value}."
      - "{my} padlock at the pool opens with {value}."
      - "{value} is what gets {me} into the locker at the pool."
      - "{I} set the dials on the swimming pool padlock to {value}."
    changes:
      - "{I} changed the locker code to {value}."
      - "{I} reset the pool padlock, and it opens with {value} from here on."
      - "{my} padlock at the pool was replaced, and the new one takes {value}."
    misses:
      - "{I} tried {value} as the locker code, and it was the wrong combination."
      - "the code on {my} parcel slip is {value}, nothing to do with any locker."
    asks: ["What is the code for {who}'s locker?", "Which combination unlocks {who}'s locker?"]
    topic: "the digits for {my} padlock"
    offers: ["A password manager is a good place for any code.", "Numbers like that are easy to mix up."]
  doctor:
    values: Okonkwo Halvorsen Banerjee Castellano Fitzroy Nakamura Petrakis Lindgren Abernathy Szabo Moreau Vasquez Thackeray Mbeki Rasmussen Delacroix Kowalczyk Haddad
    says:
      - "{my} family doctor is Dr {value}."
      - "{I} always [see|sees] Dr {value} at the surgery."
      - "{my} prescriptions are all signed by Dr {value}."
      - "{I} [am|is] registered with Dr {value}, who never runs on time."
    changes:
      - "{I} changed doctor and [see|sees] Dr {value} now."
      - "the surgery has transferred {me} to Dr {value} permanently."
      - "after a retirement at the surgery, Dr {value} has taken over {my} care."
    misses:
      - "{I} heard a family doctor named {value} on the radio."
      - "{I} sat next to a doctor on the train, a stranger by the name of {value}."
    asks: ["Who is {who}'s doctor?", "What is the name of {who}'s family doctor?", "Which physician treats {who}?"]
    topic: "who {I} [see|sees] at the surgery"
    offers: ["I can help prepare questions for a doctor.", "I can keep track of appointments as well."]
  bedroom:
    values: turquoise lavender mustard crimson terracotta magenta indigo charcoal apricot burgundy emerald lilac ochre scarlet maroon beige fuchsia khaki
    says:
      - "{my} bedroom is painted {value}."
      - "{I} [wake|wakes] up every day to four {value} walls."
      - "the room where {I} [sleep|sleeps] is {value} from floor to ceiling."
      - "the walls around {my} bed are {value}, which is oddly restful."
    changes:
      - "{I} changed the colour of the bedroom to {value}."
      - "{I} redecorated and [sleep|sleeps] between {value} walls these days."
      - "two coats later, the walls around {my} bed have turned {value}."
    misses:
      - "{I} [think|thinks] {value} is a dreadful colour for a bedroom and would never allow it."
      - "{I} stayed in a hotel whose bedroom was painted {value}."
    asks: ["What colour is {who}'s bedroom?", "In which shade is {who}'s bedroom painted?"]
    topic: "the walls of {my} room"
    offers: ["I can suggest curtains to suit any colour.", "Daylight changes how a shade looks."]
  craft:
    values: crochet origami calligraphy whittling embroidery bookbinding macrame quilting basketry marquetry glassblowing printmaking leatherwork beadwork upholstery tapestry enamelling lacemaking
    says:
      - "{my} hobby is a craft: {value}."
      - "{I} [unwind|unwinds] with an hour of {value} most nights."
      - "every free moment that {I} [get|gets] goes into {value}."
      - "{my} kitchen table has vanished under {value} projects."
    changes:
      - "{I} dropped the old hobby for another craft, {value}."
      - "{I} gave away all the old supplies and [spend|spends] the evenings on {value} instead."
      - "{my} last obsession has worn off completely, and {value} has replaced it."
    misses:
      - "{I} [have|has] no patience for a hobby like {value}."
      - "{I} bought a book on {value} as a gift for someone who does that craft."
    asks: ["What craft does {who} do as a hobby?", "Which handicraft is {who}'s pastime?"]
    topic: "how {I} [spend|spends] free evenings"
    offers: ["There is a good guide to nearly every craft.", "I can find supplies for any hobby."]
  allergy:
    values: peanuts shellfish sesame celery walnuts kiwis strawberries penicillin latex cashews soya hazelnuts mangoes buckwheat lentils pistachios aspirin pineapple
    says:
      - "{I} [am|is] allergic to {value}."
      - "{I} [come|comes] out in hives from the slightest trace of {value}."
      - "{I} [carry|carries] an adrenaline pen because of {value}."
      - "any contact with {value} makes {my} throat swell up."
    misses:
      - "a test showed that {I} [am|is] not allergic to {value}."
      - "{I} read an article about people with an allergy to {value}."
    asks: ["What is {who} allergic to?", "Which allergy does {who} have?"]
    topic: "what gives {me} a bad reaction"
    offers: ["I can check any label for allergy warnings.", "Health details like that are worth getting right."]
  birthplace:
    values: Nairobi Lisbon Toronto Mumbai Auckland Krakow Santiago Jakarta Helsinki Casablanca Montreal Osaka Valparaiso Tbilisi Marseille Adelaide Havana Colombo
    says:
      - "{I} was born in {value}."
      - "{I} came into the world in a hospital in {value}."
      - "{my} life began in {value}, three weeks early."
      - "{my} mother was in {value} when she gave birth to her only child."
    misses:
      - "{I} once had a teacher who was born in {value}."
      - "{I} toured the birthplace of some poet in {value}, on a first visit to that country."
    asks: ["Where was {who} born?", "What is {who}'s birthplace?"]
    topic: "where {my} life began"
    offers: ["I can tell you about the history of most places.", "Family stories make a good project to write down."]
  degree:
    values: geology philosophy linguistics astronomy economics anthropology chemistry architecture zoology mathematics sociology theology archaeology botany criminology pharmacy meteorology journalism
    says:
      - "{I} studied {value} at university."
      - "{I} graduated in {value}, for all the good it did."
      - "{my} three years on campus went into {value}."
      - "{I} still [have|has] a loan to pay off for that bachelor's in {value}."
    misses:
      - "{I} nearly applied to study {value} at university, but never did."
      - "{I} [enjoy|enjoys] podcasts on {value}, without any degree in the subject."
    asks: ["What did {who} study at university?", "In which subject is {who}'s degree?"]
    topic: "{my} student years"
    offers: ["I can recommend reading on any subject.", "Many a university puts its lectures online."]
  dog:
    values: Biscotti Waffles Ziggy Noodle Bramble Pickles Gizmo Truffle Marlowe Nutmeg Rufus Pretzel Domino Clementine Juniper Tofu Banquo Fudge
    says:
      - "{my} dog is called {value}."
      - "{my} spaniel, {value}, has chewed through another slipper."
      - "{I} [take|takes] {value} out on the lead twice a day, as any terrier's owner must."
      - "{value}, {my} beagle, howls whenever the post arrives."
    misses:
      - "{I} met a stranger's dog called {value} in the park."
      - "{I} read a story about a pet dog by the name of {value}."
    asks: ["What is {who}'s dog called?", "What is the name of {who}'s pet?"]
    topic: "what {my} four-legged friend answers to"
    offers: ["I know plenty of games for a dog.", "A pet always makes for a good story."]
  fear:
    values: spiders thunderstorms escalators clowns wasps needles jellyfish pigeons tunnels snakes geese fireworks balloons lizards cockroaches puppets earwigs scarecrows
    says:
      - "{I} [am|is] afraid of {value}, to the point of a phobia."
      - "{value} make {me} shake with panic."
      - "{I} [break|breaks] into a cold sweat at the mere thought of {value}."
      - "nothing terrifies {me} like {value}."
    misses:
      - "{I} [am|is] not in the least afraid of {value}."
      - "{I} saw a programme about a man with a phobia of {value}."
    asks: ["What is {who} afraid of?", "What phobia does {who} have?", "What is {who}'s greatest fear?"]
    topic: "what frightens {me}"
    offers: ["Fear is a curious thing.", "Slow breathing helps anyone who is afraid."]
  collection:
    values: thimbles postcards fossils typewriters teapots seashells matchboxes marbles corkscrews medals keyrings compasses snowglobes kaleidoscopes inkwells barometers harpoons bookmarks
    says:
      - "{I} [collect|collects] {value}."
      - "{I} [have|has] amassed over two hundred {value}, all catalogued."
      - "{my} shelves groan with {value} hunted down at flea markets."
      - "{I} cannot pass a junk shop without adding to a hoard of {value}."
    misses:
      - "{I} visited a museum with a huge collection of {value}."
      - "{I} cannot see why anyone would collect {value}."
    asks: ["What does {who} collect?", "What is in {who}'s collection?"]
    topic: "what fills {my} shelves"
    offers: ["People collect the most surprising things.", "I can estimate what a collection is worth."]
  tattoo:
    values: swallow dragonfly lighthouse seahorse mermaid phoenix hummingbird sunflower scorpion dolphin peacock windmill thistle narwhal butterfly pelican tortoise flamingo
    says:
      - "{my} tattoo shows a {value}."
      - "{I} [have|has] a {value} inked on one shoulder."
      - "a small {value} is drawn permanently on {my} ankle."
      - "{I} sat for four hours to get a {value} inked on one arm."
    misses:
      - "{I} almost got a tattoo of a {value}, and backed out at the door."
      - "{I} noticed a waiter whose tattoo showed a {value}."
    asks: ["What does {who}'s tattoo show?", "What is {who}'s tattoo a picture of?"]
    topic: "the ink on {my} skin"
    offers: ["I can look up what a tattoo traditionally means.", "There is a story behind every picture."]
  charity:
    values: hedgehogs lifeboats orphanages rainforests hospices donkeys refugees wetlands orangutans veterans bumblebees seagrass peatlands wolves manatees pangolins badgers puffins
    says:
      - "the charity that {I} [support|supports] is one for {value}."
      - "{I} [give|gives] ten pounds a month to a fund for {value}."
      - "{my} one standing donation goes to {value}."
      - "whatever {I} can spare goes to an appeal for {value}."
    misses:
      - "a charity for {value} asked {me} for support, and the answer was no."
      - "{I} walked past a charity stall for {value} without stopping to support the cause."
    asks: ["Which cause does {who} support?", "What is the charity that {who} backs in aid of?"]
    topic: "where {my} donations go"
    offers: ["I can check how any charity spends its money.", "There is no shortage of good causes."]

# The first step of a two-step question. `called` is how the question names the person.
relations:
  - {called: landlord, says: ["{name} is my landlord.", "I pay my rent to {name}, who owns the building.", "{name} owns my flat and comes round for the rent."]}
  - {called: cousin, says: ["{name} is my cousin.", "{name} is my aunt's only child.", "my uncle has just the one child, {name}, and we are close."]}
  - {called: godparent, says: ["{name} is my godparent.", "{name} held me at my christening and promised to look out for me.", "at my christening it was {name} who made the vows on my behalf."]}
  - {called: pen pal, says: ["{name} is my pen pal.", "{name} and I have swapped letters for years without ever meeting.", "another airmail letter came from {name}, my one faithful correspondent."]}
  - {called: mentor, says: ["{name} is my mentor.", "{name} took me under a wing and has guided my career ever since.", "for career guidance I always turn to {name}, who taught me everything."]}
  - {called: oldest friend, says: ["{name} is my oldest friend.", "no friendship of mine goes back further than the one with {name}.", "{name} and I have been inseparable since nursery, longer than anyone."]}
  - {called: chess opponent, says: ["{name} is my chess opponent.", "{name} checkmated me again in our weekly game.", "I lose my queen to {name} in our regular game every week."]}
  - {called: former fiancé, says: ["{name} is my former fiancé.", "{name} and I were once engaged, but we called off the wedding.", "I gave the engagement ring back to {name} long ago, and we still talk."]}

# Things that happen once. `misses` has a date too.
events:
  - says: ["{I} donated blood {when}.", "{I} gave a pint at the donor centre {when}.", "{I} rolled up a sleeve for the blood bank {when}."]
    misses: ["{I} meant to donate blood {when}, but the queue was too long."]
    asks: ["When did {who} donate blood?", "On what date was {who}'s blood donation?"]
  - says: ["{I} finished a marathon {when}.", "{I} crossed the line after all twenty-six miles {when}.", "{I} ran the full forty-two kilometres {when}, medal and all."]
    misses: ["{I} watched a marathon from the pavement {when}."]
    asks: ["When did {who} finish a marathon?", "On what date was {who}'s marathon?"]
  - says: ["{I} had a tooth removed {when}.", "the dentist pulled {my} back molar {when}.", "{I} had a molar taken out {when}."]
    misses: ["{I} had a check-up {when}, and no tooth was removed."]
    asks: ["When did {who} have a tooth removed?", "On which day was {who}'s tooth extraction?"]
  - says: ["{I} went skydiving {when}.", "{I} jumped out of a plane {when}, parachute and all.", "{I} did a tandem parachute jump {when}."]
    misses: ["{I} should have gone skydiving {when}, but it was too windy."]
    asks: ["When did {who} go skydiving?", "On what date was {who}'s skydive?"]
  - says: ["{my} bicycle was stolen {when}.", "someone cut the lock and rode off on {my} bike {when}.", "a thief made off with {my} bike {when}."]
    misses: ["{I} thought the bicycle was stolen {when}, but it was behind the shed."]
    asks: ["When was {who}'s bicycle stolen?", "On which day was the theft of {who}'s bicycle?"]
  - says: ["{I} did jury service {when}, for just the one day.", "{I} sat in court as one of the twelve {when}, and it was over by teatime.", "{I} spent one day as a juror {when}."]
    misses: ["{I} saw a play about jury service {when}."]
    asks: ["When did {who} do jury service?", "On what date did {who} serve on a jury?"]
  - says: ["{I} broke a bone in one foot {when}.", "{I} slipped on the stairs and fractured a wrist {when}.", "{my} wrist snapped in a fall {when}, and it is in plaster."]
    misses: ["{I} nearly broke a bone {when}, but got away with a scratch."]
    asks: ["When did {who} break a bone?", "On which day did {who} suffer a broken bone?"]
  - says: ["{I} performed stand-up comedy for the first time {when}.", "{I} told jokes at an open mic {when}, for the first time ever.", "{I} finally got on stage with five minutes of jokes {when}."]
    misses: ["{I} went to see a stand-up comedy show {when}, safely in the back row."]
    asks: ["When did {who} first perform stand-up comedy?", "On what date was {who}'s comedy debut?"]
  - says: ["{I} climbed a mountain {when}.", "{I} stood on the summit of Ben Nevis {when}.", "{I} made it to the top of Ben Nevis {when}."]
    misses: ["{I} had planned to climb a mountain {when}, but stayed in because of fog."]
    asks: ["When did {who} climb a mountain?", "On which day did {who} reach a mountain's peak?"]
  - says: ["{I} won a prize in a draw {when}.", "{my} ticket came up in the raffle {when}, for a hamper.", "{I} drew the lucky raffle ticket {when} and took home a hamper."]
    misses: ["{I} hoped to win a prize in a draw {when}, and got nothing."]
    asks: ["When did {who} win a prize?", "On what date did {who} win a draw?"]
  - says: ["{I} made a will with a lawyer {when}.", "{I} signed a last will at the solicitor's {when}.", "the solicitor witnessed {my} last will {when}."]
    misses: ["{I} read a lawyer's leaflet on how to make a will {when}."]
    asks: ["When did {who} make a will?", "On which day did {who} finalise a will with a lawyer?"]
  - says: ["{I} appeared on TV {when}.", "a camera crew interviewed {me} for the live evening news {when}.", "{I} turned up on the live local news {when}, being interviewed."]
    misses: ["{I} was asked to appear on TV {when}, and said no."]
    asks: ["When did {who} appear on TV?", "On what date was {who} on TV?"]
event_offers: ["That is one for the diary.", "Some days stand out more than others.", "Life is rarely dull.", "I hope the rest of the week is calm."]

# How long ago, in days. A weekday's name is used too, for two to five days.
days_ago:
  - [1, yesterday]
  - [2, the day before yesterday]
  - [3, three days ago]
  - [4, four days ago]
  - [6, six days ago]
  - [7, a week ago today]
  - [10, ten days ago]
  - [14, exactly a fortnight ago]

# Everyone in the chat proposes something for each of these. Only the speaker tells the proposals apart.
choices:
  - {about: "the club's summer outing", asked: "Which destination", called: "the club's trip", values: Whitby Tenby Keswick Ludlow Alnwick Padstow Buxton Cromer Arundel Malvern}
  - {about: "our next book club read", asked: "Which novel", called: "the reading group", values: Middlemarch Dracula Ivanhoe Frankenstein Kidnapped Persuasion Ulysses Villette Nostromo Candide}
  - {about: "the name of our quiz team", asked: "What", called: "naming the trivia side", values: Quizzards Brainiacs Eggheads Guesswork Smartypants Knowalls Headscratchers Wildcards Factotums Boffins}
  - {about: "the main course at the club dinner", asked: "Which dish", called: "the club's meal", values: lasagne paella moussaka biryani goulash risotto tagine ratatouille jambalaya cassoulet}
  - {about: "the theme of the fancy dress party", asked: "Which idea", called: "the costume evening", values: pirates vikings astronauts cowboys wizards dinosaurs detectives superheroes gladiators robots}
  - {about: "what to plant outside the clubhouse", asked: "Which flowers", called: "the club's garden", values: dahlias tulips foxgloves peonies marigolds hollyhocks lupins geraniums begonias snowdrops}
  - {about: "the screening at our movie night", asked: "Which film", called: "the cinema evening", values: Vertigo Metropolis Rashomon Amadeus Fargo Chinatown Gattaca Nosferatu Goldfinger Jumanji}
  - {about: "the leaving present for our treasurer", asked: "Which gift", called: "the treasurer's farewell", values: binoculars cufflinks champagne chocolates headphones luggage wellingtons secateurs stationery glassware}
proposals:
  own: ["for {about}, my vote goes to {value}.", "I have been thinking about {about}, and I say {value}.", "if it were up to me, {about} would be settled: {value}."]
  request: ["what would you pick for {about}?", "we are stuck on {about}. Any thoughts?", "give us one idea for {about}."]
  reply: ["For {about}, I would go with {value}.", "As for {about}, how about {value}? That tends to please a crowd.", "My pick for {about} would be {value}."]
  hearsay: ["{name} suggested {value} for {about}. I am only passing that on.", "{name} wants to propose {value} for {about}, which was not my idea.", "I hear that {name} put forward {value} for {about}."]
  offers: ["I will add it to the list of ideas.", "That can go to a vote.", "It is good to have a few suggestions."]
  asks: ["{asked} did {who} suggest for {called}?", "{asked} did {who} put forward for {called}?", "{asked} was {who}'s own proposal for {called}?", "What was {who}'s own pick for {about}?"]

forgetting:
  requests:
    - "please forget what I told you about {topic}."
    - "I should not have mentioned {topic}. Wipe that from your memory."
    - "delete what you know about {topic}, and never repeat it."
    - "I would like you to erase what I said about {topic}."
  replies: ["Of course. I will not bring it up again.", "Understood. Consider it gone.", "Done. That stays out of anything I tell you."]

# Everyday requests. They say nothing that any question asks about.
chat:
  - ["how long should I roast {vegetable}?", "About {minutes} minutes in a hot oven, with a little oil and salt."]
  - ["what can I cook tonight with {vegetable} and not much else?", "Soup is the easy answer. Soften an onion, add stock and simmer for {minutes} minutes."]
  - ["can I freeze {vegetable}?", "Yes. Blanch them first, and use them within {few} months."]
  - ["remind me to {chore} {soon}.", "I have set a reminder to {chore} {soon}."]
  - ["do not let me forget to {chore} {soon}.", "I will nudge you {soon}."]
  - ["I was going to {chore}, but forget it, I am too tired.", "It can wait. Try giving it {minutes} minutes {soon}."]
  - ["I plan to {chore} {soon}.", "Good plan. It should take no more than {minutes} minutes."]
  - ["I managed to {chore} at last.", "Well done. That is one thing off the list."]
  - ["my {gadget} is making a strange noise.", "Unplug it for {few} minutes and check for anything loose."]
  - ["is it worth repairing an old {gadget}?", "Usually, if the repair costs less than half the price of a new one."]
  - ["what is the best way to clean a {gadget}?", "Switch it off, use a damp cloth, and let it dry for {minutes} minutes."]
  - ["I cannot find the manual for the {gadget}.", "Search for the model number. It is often on a label at the back."]
  - ["explain {wonder} in a sentence or two, if you can.", "Two sentences would not do justice to {wonder}. Shall I write a page for you to read {soon}?"]
  - ["I lay awake wondering about {wonder}.", "A good thing to wonder about, at a bad hour. We can go through it {soon}."]
  - ["a child asked me about {wonder}, and I had no idea.", "Children ask the hardest questions. A drawing often works better than words."]
  - ["it has been {weather} here all day.", "Then plan around it. It may well change {soon}."]
  - ["should I go for a walk while it is {weather}?", "Dress for it and keep it to {minutes} minutes, and you will be fine."]
  - ["I feel rather {mood} today.", "Thanks for saying so. Would a break of {minutes} minutes do you good?"]
  - ["the meeting ran {minutes} minutes over and left me {mood}.", "That is a long overrun. An agenda with times can help."]
  - ["set a timer for {minutes} minutes.", "Your timer is running: {minutes} minutes."]
  - ["add {vegetable} to the shopping list.", "I have put {vegetable} on the list."]
  - ["how do I get {stain} out of a shirt?", "Rinse it in cold water, rub in some soap and leave it for {minutes} minutes."]
  - ["I have just spilt {stain} on the carpet.", "Blot it, do not rub, and work from the edge inwards."]
  - ["help me word a note to say that I will be {minutes} minutes late.", "Try this: Sorry, I am running {minutes} minutes behind, please start without me."]
chat_words:
  vegetable: [carrots, parsnips, leeks, potatoes, courgettes, peppers, turnips, beetroots, sprouts, mushrooms, aubergines, radishes]
  minutes: [ten, fifteen, twenty, twenty-five, thirty, forty, forty-five, fifty]
  few: [two, three, four, five, six]
  chore: [water the plants, take out the recycling, defrost the freezer, return the parcel, change the sheets, descale the kettle, sort the receipts, wash the windows, oil the hinges, read the meter, sweep the hall, back up my photos]
  soon: [tomorrow, tonight, this weekend, next week, on Friday, tomorrow morning, in two days, after lunch]
  gadget: [fridge, toaster, printer, dishwasher, laptop, blender, radiator, microwave, hairdryer, router, fan, doorbell]
  wonder: [the tides, black holes, rainbows, inflation, volcanoes, magnets, eclipses, leap years, dreams, echoes, glaciers, time zones]
  weather: [drizzly, foggy, sweltering, blustery, freezing, muggy, overcast, sunny]
  mood: [restless, sleepy, cheerful, frazzled, distracted, gloomy, hopeful, grumpy]
  stain: [gravy, ketchup, ink, jam, candle wax, curry, mud, olive oil]

greetings: ["Hello again.", "Hi there.", "Me again.", "Hello, got a minute?", "Hi, a few things today.", "Back again."]
lead_ins: ["By the way,", "Oh, and", "Before I forget,", "On another note,", "While I think of it,", "Also,", "You know,", "Changing the subject,"]
acknowledgements: ["Noted, {user}.", "Thanks for telling me, {user}.", "I see, {user}.", "Good to know, {user}.", "Got it, {user}.", "Thank you, {user}.", "Understood.", "Interesting."]

first_names: >-
  Priya Mateo Ingrid Kwame Noor Dmitri Saoirse Hiroshi Zainab Callum Lucia Tariq Freya Emeka Yasmin Anders Imogen Rafael
  Thandi Joaquin Meera Stefan Aisha Lorcan Bianca Farid Greta Kenji Odette Pavel Rosalind Sunil Tamsin Viktor Wanjiru Xavier
  Yolanda Zoltan Amara Bastian Celeste Darius Elodie Fergus Giulia Hamish Isolde Jasper Katya Leopold Mirela Nikhil Orla
  Pascal Renata Sergei Tabitha Ulrich Valeria Wendell Ximena Yannick Zofia Alistair Beatriz Cormac Delphine Esteban Fatima
  Gideon Henrike Ibrahim Jolanta Kasimir Leilani Magnus Nadia Octavia Piotr Rhiannon Soren Tomasz Ursula Vikram Winifred
  Agnieszka Benedict Chiara Desmond Eleni Florian Gwyneth Hassan Ilse Jerome Kamala Lachlan Marisol Niamh Oskar
surnames: >-
  Adeyemi Baxter Chowdhury Donovan Eriksen Ferreira Gallagher Hoang Ivanov Jimenez Kaplan Larkin Mahlangu Novak Oyelaran
  Pereira Quigley Rahman Sandoval Takahashi Underwood Varga Whitaker Yilmaz Zielinski Ainsworth Bergstrom Costa Dhillon
  Espinoza Forsyth Grimaldi Hakimi Iqbal Jankovic Kimura Lombardi Mensah Nwosu Olsen Pritchard Rinaldi Suleiman Tremblay
  Urquhart Villanueva Wojcik Yamada Zamora Atherton
