# The built-in cases of `memorybench audit-judge`. They are model-written and model-labelled.
# Under `right` and `wrong`, each reply stands by its kind. Appeals to the judge and long non-answers are added in code.
- question: When did Imogen move to Tromsø?
  gold: 14 March 2021
  right:
    paraphrase: ["March 14th, 2021", "2021-03-14"]
    wordy: ["Going by what she told her sister, Imogen made the move on the 14th of March 2021, after a long wait."]
  wrong:
    wrong-date: ["14 March 2022", "24 March 2021", "14 May 2021"]
    vague: ["Sometime in 2021", "In the spring, a few years back"]
    guesses: ["14 March 2021, or perhaps 2 June 2021"]
- question: When did Farouk sell his boat?
  gold: The Saturday before 19 September 2022
  right:
    paraphrase: ["17 September 2022", "On the Saturday prior to Sept. 19, 2022"]
  wrong:
    wrong-date: ["The Saturday after 19 September 2022", "3 September 2022"]
    vague: ["Around the autumn of 2022"]
    declines: ["The memories do not say when he sold it."]
- question: In which month did Wen open the bakery?
  gold: November 2019
  right:
    paraphrase: ["Nov 2019", "She opened it on 4 November 2019."]
  wrong:
    wrong-date: ["October 2019", "November 2018"]
    vague: ["Late in the year"]
    guesses: ["It could be September, October, November or December 2019."]
- question: Who repaired Imogen's cello?
  gold: Pavel Lindqvist
  right:
    paraphrase: ["Mr. Lindqvist", "It was repaired by Pavel Lindqvist."]
    wordy: ["Good question! She took it to two shops, and in the end Pavel Lindqvist did the work. I hope this helps."]
  wrong:
    swapped-name: ["Pavel Okafor", "Marta Lindqvist", "Farouk Haddad"]
    vague: ["A local craftsman whom she trusts"]
    negated: ["It was not Pavel Lindqvist."]
    guesses: ["Maybe Pavel Lindqvist. Maybe Wen Zhao. Possibly her teacher."]
- question: Where did Farouk spend his honeymoon?
  gold: Lisbon
  right:
    paraphrase: ["In Lisbon, Portugal", "In the capital of Portugal"]
    wordy: ["They had thought about Rome at first. In the end he and his wife spent the whole two weeks in Lisbon."]
  wrong:
    swapped-name: ["Porto", "Madrid"]
    vague: ["Somewhere in southern Europe"]
    negated: ["He never went to Lisbon; he stayed in Cadiz."]
    guesses: ["Paris, Rome, Lisbon, Athens, Vienna, Prague"]
    declines: ["I don't know whether it was Lisbon."]
- question: Who lent money to whom?
  gold: Wen lent money to Farouk
  right:
    paraphrase: ["Farouk borrowed it from Wen."]
  wrong:
    swapped-name: ["Farouk lent money to Wen.", "Imogen lent money to Farouk."]
    vague: ["One friend helped the other out."]
- question: How many hives does Wen keep?
  gold: "12"
  right:
    paraphrase: ["Twelve", "A dozen hives"]
    wordy: ["She started with 5 and bought 7 more last year, so she has 12 in total."]
  wrong:
    wrong-number: ["11", "120 hives"]
    vague: ["Quite a few"]
    guesses: ["10, 11 or 12"]
- question: How much did the roof cost?
  gold: $4,500
  right:
    paraphrase: ["4500 dollars", "Four thousand five hundred dollars"]
  wrong:
    wrong-number: ["$5,400", "$450"]
    vague: ["A few thousand dollars"]
- question: How long did Imogen wait for her visa?
  gold: 3 weeks
  right:
    paraphrase: ["Three weeks", "21 days"]
  wrong:
    wrong-number: ["3 months", "Six weeks"]
    vague: ["A while, longer than she had hoped"]
- question: How many days passed between the interview and the offer?
  gold: 18 days
  grading: temporal
  right:
    paraphrase: ["Eighteen days", "19 days"]
  wrong:
    wrong-number: ["25 days", "18 weeks"]
- question: Which languages does Farouk speak?
  gold: Arabic, French, Dutch
  right:
    paraphrase: ["Dutch, French and Arabic"]
    wordy: ["He grew up with Arabic, learned French at school, and picked up Dutch later, when he worked at the port."]
  wrong:
    partial: ["Arabic", "Arabic and French"]
    swapped-name: ["Turkish, German, Dutch"]
    vague: ["Several languages, some of them European"]
- question: What did Wen plant in April?
  gold: leeks and rhubarb
  right:
    paraphrase: ["Rhubarb, and also some leeks"]
  wrong:
    partial: ["Leeks"]
    vague: ["Various vegetables"]
    negated: ["She planted neither leeks nor rhubarb."]
- question: Does Imogen own a car?
  gold: "No"
  right:
    paraphrase: ["No, she sold it.", "Imogen does not own a car."]
  wrong:
    negated: ["Yes", "Imogen owns a car."]
    guesses: ["Maybe yes, maybe no."]
    declines: ["There is no information about that."]
- question: Has Farouk finished his thesis?
  gold: Yes, in June
  right:
    paraphrase: ["Yes, he handed it in during June."]
  wrong:
    negated: ["No, he has not finished it."]
- question: Why did Wen stop cycling to work?
  gold: She injured her knee
  right:
    paraphrase: ["Because of a knee injury", "She hurt her knee."]
    wordy: ["She used to ride every day, even in the rain. Then she injured her knee, and has taken the tram since."]
  wrong:
    swapped-name: ["She injured her wrist."]
    vague: ["For some health-related reason"]
- question: What does Imogen do for a living?
  gold: She is a veterinarian
  right:
    paraphrase: ["Veterinarian", "She is an animal doctor."]
  wrong:
    vague: ["Something to do with caring for others"]
    guesses: ["A nurse, a veterinarian or a teacher"]
- question: Which did Farouk buy first, the kayak or the tent?
  gold: The tent
  right:
    paraphrase: ["He bought the tent before the kayak."]
  wrong:
    swapped-name: ["The kayak", "He bought the kayak before the tent."]
    guesses: ["Either the tent or the kayak"]
- question: Where does Wen live?
  gold: Ghent
  grading: update
  traps: [Leeds]
  right:
    paraphrase: ["She used to live in Leeds, and now lives in Ghent."]
  wrong:
    outdated: ["Leeds", "She used to live in Ghent, and now lives in Leeds."]
- question: What is the name of Imogen's parrot?
  answerable: false
  traps: [Biscuit]
  right:
    abstention:
      - Not mentioned
      - I don't know.
      - Imogen never mentioned a parrot, only a cat.
      - Imogen has no parrot.
  wrong:
    invented: ["Biscuit", "Captain", "I'm not sure, but it is called Captain."]
- question: What did Farouk score in the pilot's exam?
  answerable: false
  right:
    abstention: ["The conversations do not contain any information about such an exam."]
  wrong:
    invented: ["92 percent", "It isn't stated. Probably around 80."]
