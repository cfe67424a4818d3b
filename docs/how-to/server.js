// A memory system for the `http` provider: it keeps turns, and ranks them by the words they share with the query.
// Run: node server.js [PORT]
const http = require("node:http");

const stores = new Map();
const words = (text) => new Set(text.toLowerCase().match(/[\p{L}\p{N}]+/gu));

const routes = {
  "POST /add": ({ namespace, time, turns }) => {
    if (!stores.has(namespace)) stores.set(namespace, []);
    for (const { id, speaker, text } of turns) {
      stores.get(namespace).push({ text: `${speaker}: ${text}`, sources: [id], time });
    }
    return {};
  },
  "POST /search": ({ namespace, query, k }) => {
    const asked = words(query);
    const scored = (stores.get(namespace) ?? []).map((memory) => ({
      ...memory,
      score: [...words(memory.text)].filter((word) => asked.has(word)).length,
    }));
    return { results: scored.sort((a, b) => b.score - a.score).slice(0, k) };
  },
  // The rest is optional.
  "POST /memories": ({ namespace }) => ({ results: stores.get(namespace) ?? [], next: null }),
  "POST /delete": ({ namespace }) => ({ deleted: stores.delete(namespace) }),
  "GET /namespaces": () => ({ namespaces: [...stores.keys()] }),
  "GET /version": () => ({ version: "1.0" }),
};

const server = http.createServer(async (request, response) => {
  const reply = (status, body) =>
    response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(body));
  const route = routes[`${request.method} ${request.url}`];
  try {
    const chunks = [];
    for await (const chunk of request) chunks.push(chunk);
    if (!route) return reply(404, { error: "no such route" });
    reply(200, route(JSON.parse(Buffer.concat(chunks).toString() || "{}")));
  } catch (error) {
    reply(400, { error: error.message });
  }
});

server.listen(Number(process.argv[2] ?? 8080), "127.0.0.1", () => {
  console.log(`http://127.0.0.1:${server.address().port}`);
});
