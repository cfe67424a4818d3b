// The page of `memorybench audit-store`: the store browser alone.

const DATA = JSON.parse(document.getElementById("data").textContent);
const USERS = { one: "user", many: "users", source: "the export" };

function draw() {
  const wanted = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  drawPage(wanted, () => [
    h("header.masthead.alone", h(".wrap", brand())),
    h("main.wrap", { tabindex: -1 },
      h("h1.title", { dir: "auto" }, visible(DATA.title)), notices(DATA.notes.map(visible)), storeBrowser(DATA.stores, wanted, USERS)),
    h("footer.wrap.caption", `Made by pytest-memorybench ${DATA.version}. This page holds your users' memories and what they said. Take care where you pass it on.`),
  ]);
}

addEventListener("hashchange", draw);
draw();
