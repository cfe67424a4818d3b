// How each run was made, and what it spent.

const known = (value, format) => (value == null ? "unknown" : format(value));

function runCard(column) {
  const { run, latency, spending } = column;
  const spent = (spend) => [spend.phase, spend.model, ...["calls", "cached", "input_tokens", "output_tokens"].map((name) => known(spend[name], whole)), known(spend.cost, dollars)];
  return h("section.card.run",
    h("header", h("h2", seriesName(column)), verdictPill(column)),
    notices([column.reason, ...column.warnings, ...run.notes].filter(Boolean)),
    h("dl.facts",
      fact("folder", run.folder), fact("started", run.started), fact("command", h("code", run.command)),
      fact("questions", `${scopeOf(column)}; ${whole(questionsIn(column, "error"))} with an error`),
      fact(latency.timed, latency.searches ? `p50 ${duration(latency.search_p50)}, p95 ${duration(latency.search_p95)}, ${count(latency.workers, "worker")}` : null),
      fact("load", latency.under_load ? `searches overlapped; alone, p50 is ${known(latency.search_alone_p50, duration)}` : null),
      fact("ingest", latency.ingests ? `${duration(latency.ingest_p50)} a history, ${duration(latency.ingest_total)} in all` : null),
      fact("embeddings", latency.cached_embeddings ? `${Math.round(100 * latency.cached_embeddings)}% cached, which shortens these times` : null),
      fact("model calls", latency.replayed ? "replayed, so these times lack the model's" : null),
      fact("data hash", h("code", run.data)),
      run.setup.map(([name, value]) => fact(name, value))),
    spending.length > 0 && table(["phase", "model", "calls", "cached", "tokens in", "tokens out", "cost"], spending.map(spent), (index) => index > 1));
}

const runs = ({ board }) => [h("h1.unseen", `Runs on ${board.name}`), h(".runs", board.columns.map(runCard))];
