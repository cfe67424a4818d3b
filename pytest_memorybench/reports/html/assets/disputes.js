// The answers on which two judges differ.

const DISPUTED = "disputed";

// For each other judge that differs on the question, the one of the two that accepts the answer.
const disputesOver = (column, id, only) =>
  column.disputes.filter(({ other, ours }) => (!only || other === only) && own(ours, id) != null).map(({ judge, other, ours }) => (ours[id] ? judge : other));
const disputeMarks = (column, id, only) => [...new Set(disputesOver(column, id, only))].map((judge) => pill(`only ${judge} accepts`, "info"));

function disputesCard(view) {
  const { board, column } = view;
  const row = ({ judge, other, questions, ours }) => {
    const differing = board.questions.filter(({ id }) => own(ours, id) != null);
    const accepted = differing.filter(({ id }) => ours[id]).length;
    const outside = differing.filter(({ slices }) => !slices.includes(OVERALL)).length;
    const both = `${count(questions, "question")} that ${judge} and ${other} both scored`;
    if (!differing.length) return h("p", `They agree on all ${both}.`);
    return h("p.between",
      h("span", `They differ on ${whole(differing.length)} of ${both}. Only ${judge} accepts ${whole(accepted)}, and only ${other} ${whole(differing.length - accepted)}.`,
        outside > 0 && ` The overall score leaves out ${whole(outside)} of these.`, column.questions.repeats > 1 && " One repeat on which they differ is enough."),
      h("a.button", { href: linkTo(view, { view: "questions", show: DISPUTED, judge: column.disputes.length > 1 ? other : null }) }, `See ${count(differing.length, "question")}`));
  };
  return column.disputes.length > 0 && h("section.card", { id: "disputes" }, h("h2", "Two judges of the same answers"), column.disputes.map(row));
}
