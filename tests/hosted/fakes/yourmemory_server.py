"""YourMemory's tools over stdio, as its source defines them. The real server needs its vendor's activation."""

import json
import os
import sys
from pathlib import Path

memories = []


def store_memory(content, importance, user_id, created_at=None):
    if content.strip().endswith("?"):
        return {"error": "Questions are not stored as memories."}
    if "forbidden" in content:
        return {"error": "Agent is not permitted to write."}
    if "trivial" in content:
        return {"skipped": True, "reason": "not worth storing", "content": content}
    # The real server chooses the action by similarity. Here a test names it in the text.
    action = next((word for word in ("reinforce", "replace", "merge") if word in content), "new")
    if action == "new":
        memories.append({"id": len(memories) + 1, "content": content})
    elif action != "reinforce":
        memories[-1]["content"] = content if action == "replace" else f"{memories[-1]['content']}\n{content}"
    return {"stored": 1, **memories[-1], "action": action}


def recall_memory(query, user_id, top_k=5):
    return {"memoriesFound": len(memories[:top_k]), "context": "", "memories": memories[:top_k]}


def result(method, params):
    if method == "initialize":
        about = {"name": "yourmemory", "version": "1.4.87"}
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        return {"tools": [{"name": n, "inputSchema": {"type": "object"}} for n in ("store_memory", "recall_memory")]}
    if (Path.home() / ".yourmemory" / "token").read_text(encoding="utf-8") != "valid":
        return {"content": [{"type": "text", "text": "Your activation token is invalid or expired."}]}
    text = json.dumps(globals()[params["name"]](**params["arguments"]))
    return {"content": [{"type": "text", "text": text}]}


if __name__ == "__main__":
    (Path.home() / "environment.json").write_text(json.dumps(dict(os.environ)), encoding="utf-8")
    for line in sys.stdin.buffer:
        if "id" in (message := json.loads(line)):
            reply = {"jsonrpc": "2.0", "id": message["id"], "result": result(message["method"], message.get("params"))}
            print(json.dumps(reply), flush=True)
