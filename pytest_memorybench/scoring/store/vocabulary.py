"""The words by which a rewording is told from a changed fact. Nearly all are English.

A group of words that mean the same ends at a comma or a line's end. `_` joins the words of a phrase. Regular
inflections need no entry.
"""

# These say nothing of a fact.
FILLER = """
a an the am is are was were be been being has have had having do does did doing done get gets got gotten getting
he she it they him her them his hers its their theirs himself herself itself themselves myself we us our you your
this these those there here at in on as about into onto upon within across around through throughout via up out
for with during towards toward regarding concerning so then thus also too just really very quite rather truly
actually indeed basically essentially simply certainly definitely apparently evidently reportedly clearly notably
especially particularly generally overall currently presently now nowadays still already recently lately earlier
greatly deeply highly strongly genuinely extremely absolutely totally much such some any both each own one ones
what how where when whom whose would well yes ok okay please fyi btw again additionally furthermore moreover
not_long_ago of_late a_great_deal very_much at_this_time at_this_point to_be_clear
something someone somebody thing things lot lots bit etc namely like_to_note in_fact in_general in_short
in_other_words in_summary to_summarize to_sum_up of_course by_the_way for_the_record for_reference for_context
for_future_reference it_seems it_appears seems_to appears_to it_turns_out turns_out as_it_happens these_days
at_present at_the_moment right_now according_to based_on kind_of sort_of a_number_of keep_in_mind bear_in_mind
worth_noting worth_remembering worth_mentioning it_is_known it_is_true it_is_the_case as_we_know as_before
once_more once_again said_before mentioned_before noted_before previously_mentioned previously_said
once_said once_mentioned once_told previously_discussed previously_shared previously_told previously_it
as_discussed discussed_earlier discussed_before again_later to_reiterate as_usual in_addition
previously_stated previously_noted mentioned_previously stated_previously noted_previously
previous_conversation past_conversation prior_conversation recent_conversation last_conversation
earlier_conversation the_conversation a_conversation our_conversation in_conversation the_chat a_chat
previous_chat earlier_chat previous_session earlier_session a_person the_person in_passing
el la los las un una es está muy le les une est très der das ein eine ist sehr il è molto um uma é muito
очень это также 的 了 很 也 是 非_常 は が を で す ま だ
"""
# The owner of the store.
SELF = """
user users i me my mine usuario usuaria usuário utilisateur utilisatrice benutzer nutzer utente yo je ich
пользователь пользователя я 我 私 用_户 用_戶 ユ_ー_ザ_ー 사용자 사용자는 사용자가 나는 저는
"""
# These report a fact, unless they are nouns: "a note".
REPORTING = """
say said tell told mention state note report remark comment explain express share indicate reveal confirm recall
remember reminder acknowledge disclose emphasize highlight describe record fact memory info information update
observation recap summary point_out pointed_out points_out brought_up according stated noted
"""
# These, too, mark an opening as a report: "We learned that".
INTRODUCING = "know known learn hear heard chat conversation session earlier worth important context profile detail"
# What stands between two parts of a sentence, by its sign. Exchanging the parts changes a fact, except around `&`.
LINKS = {
    "&": "and or but while whereas because since although though which who that plus as_well_as along_with y et und и",
    ">": "to over than",
    "/": "of by",
}
NEGATING = """
not no never none nor neither cannot without nobody nothing cant dont doesnt didnt isnt arent wasnt werent wont hasnt
havent hadnt wouldnt couldnt shouldnt instead_of rather_than unable nicht kein keine keinen nie pas jamais nunca não non
niet geen inte ikke не нет ни 不 没 沒 未 无 な_い せ_ん 안 못
"""
# The same as "does not like".
DISLIKING = "dislike hate detest loathe despise cant_stand cannot_stand"
NUMBERS = "zero - two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
MONTHS = "january february march april may june july august september october november december"

# Two memories that differ in one of these say different things: values, and one side of each pair of opposites.
DECISIVE = """
formerly used_to no_longer not_anymore former previously ex anymore, stop quit cease gave_up give_up gives_up given_up
plan intend intention aim want wish hope aspire desire means_to longs_to will going_to would_like gonna
might maybe perhaps possibly probably
considering contemplating thinking_about thinking_of, need require must has_to have_to had_to
if unless, before prior_to, after, until till, against, under below, down, off, less fewer, least, except, almost nearly
january jan, february feb, march, april apr, may, june jun, july jul, august aug, september sept sep, october oct
november nov, december dec, monday, tuesday, wednesday, thursday, friday, saturday, sunday, weekend, weekday
today, yesterday, tomorrow, tonight, morning, afternoon, evening, night, noon, pm, last, next, ago
minute min, hour hr hourly, day daily, week weekly, month monthly, year yearly annual annually yr
summer, winter, spring, autumn, first 1st, second 2nd, third 3rd, fourth 4th, fifth 5th, twice, half, dozen
twenty, thirty, forty, fifty, sixty, seventy, eighty, ninety, hundred, thousand, million, billion
rarely seldom hardly barely, sometimes occasionally, kg kilo kilogram, lb lbs, km kilometer kilometre, mile
$ dollar usd, € euro eur, £ pound gbp, % percent, celsius, fahrenheit
mother mom mum mommy, father dad daddy, sister, brother, son, daughter, wife, husband, girlfriend, boyfriend
grandmother grandma granny, grandfather grandpa, aunt, uncle, cousin, niece, nephew, boss manager supervisor
neighbor neighbour, colleague coworker co_worker workmate, male man men, female woman women, boy, girl
red, blue, green, yellow, black, white, purple, pink, brown, grey gray, orange, dark, north, south, east, west
dog puppy pup, cat kitten, bird, fish, horse, rabbit, tea, coffee, beer, wine, vegan, vegetarian
sell sold, lose lost, fail failure, cancel, reject refuse decline deny denied, leave left, divorce, die died dead death
decrease reduce lower, bad poor terrible awful, worse, worst, sad unhappy upset, sick ill, avoid, lack, forget forgot
small little tiny, short brief, low, slow, cheap inexpensive, cold, late, weak, false, wrong incorrect, negative
disable, remove delete, disagree oppose, borrow, afraid scared fear frightened, allergic allergy, boring bored
"""
# Words with a meaning of their own, as any word that is in no list has.
SPECIFIC = """
like love enjoy adore prefer preference favor favour favorite favourite fond fan keen relish enjoyment is_into \
passion fancy partial_to takes_pleasure take_pleasure took_pleasure delights_in
live reside dwell based_in resident, work job employ employment occupation profession career, move relocate
buy bought purchase acquire picked_up pick_up picks_up, promote promotion
go went gone visit attend head_to travel trip journey voyage vacation holiday tour present_at stopped_by
good great nice wonderful awesome amazing fantastic excellent lovely incredible terrific superb fabulous marvelous cool
happy glad joy joyful pleased delighted happiness cheerful content, proud pride, new fresh brand_new
help assist aid support supportive assistance helpful backing, pet animal, nature outdoors, garden yard, game match
apartment flat, street road, sofa couch, mail email, trash garbage rubbish, sea ocean, forest woods, stress pressure
client customer, teacher instructor tutor, student pupil, author writer, lawyer attorney
smart clever intelligent, tasty delicious yummy, cute adorable, funny hilarious, quiet silent, rich wealthy
brave courage courageous bravery, cook prepare, answer reply respond, save savings, money cash funds, story tale
start begin began begun commence launch initiate took_up take_up taken_up takes_up kick_off kicked_off
finish complete end conclude, learn learnt study, teach taught instruct, ask inquire enquire request
eat ate eaten consume, drink drank drunk beverage
run ran jog, swim swam, write wrote written, drive drove driven
fly flew flown
sing sang sung, draw drew drawn sketch, win won, meet met, speak spoke spoken talk chat discuss converse discussion
send sent, pay paid, sleep slept, ride rode ridden, break broke broken, fix repair mend, hike trek, walk stroll
marry wed marriage, born birth birthday, recommend suggest advise advice propose suggestion
child children kid youngster little_ones, friend pal buddy companion, family relatives, partner spouse
home house residence
car automobile vehicle, bike bicycle cycle, movie film, photo picture photograph image pic snapshot, book
play, watch, give gave given, receive, join enroll signed_up sign_up, lead led, apply application
doctor physician, shop store, company firm business, phone smartphone cellphone, tv television, song tune
salary income wage earn earnings, exercise workout work_out works_out, class course lesson, university college
food meal dish cuisine, clothes clothing attire apparel, art artwork, color colour, city town, from, can able capable
always, often frequently regularly usually typically, only solely, old age aged years_old year_old
difficult hard tough challenging
easy simple, big large huge enormous massive sizable sizeable giant, fast quick quickly rapid, increase raise
hobby pastime
worry anxious nervous concerned anxiety, tired exhausted, angry mad, gift, concert gig, competition contest tournament
"""
# Words so general that a rewording adds, drops or replaces them freely.
GENERAL = """
think thought believe feel felt find found consider regard view reckon see saw seen perceive sense suppose \
convinced belief opinion deem
use utilize utilise leverage rely
make made create build built produce craft develop establish form set_up
provide offer bring brought deliver
take took taken, keep kept maintain continue remain stay sustain ongoing preserve, try attempt strive seek sought effort
look search, show shown demonstrate display reflect, become became, come came, put, let allow enable
know knew known aware
name call, obtain gain, post upload publish, possess owns owned
choose chose chosen select pick opt decide choice decision
participate take_part took_part takes_part engage involve, include incorporate integrate contain feature
improve enhance boost better strengthen enrich, grow grew growth expand broaden progress
change shift alter adjust adapt
inspire motivate encourage inspiration motivation, foster advocate nurture cultivate, explore discover exploration
value appreciate cherish treasure prize, grateful thankful gratitude appreciative thank
understand understood realize recognize
important significant crucial essential vital key importance critical meaningful, fun enjoyable
excited thrilled eager enthusiastic excitement looking_forward looks_forward, interest curious fascinate intrigue
passionate, relax unwind calm soothe peace peaceful relaxation de_stress, beautiful pretty gorgeous stunning
focus concentrate prioritize, commit dedicate devote determined, influence affect impact effect shape, connect bond link
goal objective target ambition purpose, way method approach means manner strategy
problem issue trouble challenge obstacle
people person individual folks others, place location spot area, part aspect element role, idea concept insight
activity, experience, time moment, life, event occasion, type kind sort style, opportunity chance, group team community
recent, many several various numerous multiple different diverse variety few, more most further additional
other another, all every whole entire everything, same similar, main primary major chief, special unique
strong powerful
personal, positive, real genuine authentic true, current, together, ensure, achieve accomplish reach attain
handle manage cope deal, spend spent, happen occur, serve act, contribute, source, benefit
evaluate assess measure, anticipate expect, face encounter, organize organise arrange host held hold, due, actively
"""
