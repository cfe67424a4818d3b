// Why questions were lost: what they have in common, at which stage each was lost, and what to run next.

const STAGES = {
  "not-stored": "The evidence is not stored, or is hidden from every search.",
  damaged: "The evidence comes back with altered text or date.",
  outranked: "The evidence is stored, but other memories now rank above it.",
  "cut-off": "There were too few results, or no room in the budget.",
  unsupported: "More of the results say what nobody said in this history.",
  misanswered: "What came back is as good as before, and the answer is wrong.",
  "left-out": "The context no longer holds the evidence.",
  "never-saved": "Nothing that the agent was seen to save says the evidence.",
  "never-looked-up": "The agent did not read its memory while it replied.",
  "not-found": "The agent read its memory, and the evidence was not in what came back.",
  "shown-not-used": "The model was shown the evidence, and the reply is wrong.",
  scenario: "A scenario's assertion fails. Its transcript shows what was said, asked and returned.",
  unknown: "The stage could not be told.",
};

// What the run's folder holds of a question that was lost against the baseline.
const lossOf = (column, id) => own(column.losses.questions, id);

function diagnosisRows(view) {
  const { questions, patterns, diagnosed, commands } = view.column.losses;
  const stages = Object.values(questions).map(({ stage }) => stage);
  const tallies = Object.keys(STAGES).map((stage) => [stage, stages.filter((each) => each === stage).length]).filter(([, number]) => number > 0);
  const open = stages.filter((stage) => !stage).length;
  const link = ([stage, number]) =>
    h("a.pill.plain", { href: linkTo(view, { view: "questions", against: null, show: "all", stage }), title: STAGES[stage] }, h("strong", whole(number)), ` ${stage}`);
  const { junk } = view.column;
  return [
    junk.length > 0 && h(".aside", { id: "junk" }, h("h2", "What the store holds"), h("ul", junk.map((sentence) => h("li", sentence)))),
    patterns.length > 0 && h(".aside", { id: "patterns" }, h("h2", "What they have in common"), h("ul", patterns.map((pattern) => h("li", pattern)))),
    tallies.length > 0 && h(".aside", { id: "stages" }, h("h2", "Where they were lost"),
      h("p.chips", tallies.sort((one, next) => next[1] - one[1]).map(link),
        h("span.caption", `Of the ${count(stages.length, "question")} lost in any gated metric.`,
          open > 0 && !diagnosed && [` For the other ${whole(open)}, run `, h("code", "memorybench diagnose"), "."]))),
    Object.keys(commands).length > 0 && fold("commands", "What to run next", () =>
      h("dl.facts.commands", Object.entries(commands).map(([purpose, command]) => fact(purpose, h("code", command))))),
  ];
}

function stageNote({ stage, reason }) {
  return stage && h("p.notice.stage", pill(stage, "warn"), " ", reason ?? own(STAGES, stage));
}
