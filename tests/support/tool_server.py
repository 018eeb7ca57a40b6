"""A scripted MCP server, and a test's handle on it.

    server = ToolServer(tmp_path / "server")        # revision="2026-07-28" for the stateless one
    server.command                                  # argv, for stdio; start it as often as you like
    with server.http() as url: ...                  # the same over streamable HTTP

It starts with the tools `echo` (read-only), `write` (local effect) and `send` (external effect),
which take any arguments. `tool(name, **fields)` makes a descriptor. Its script is a file that is
read for every request, so a change reaches running servers and those started later.

    server.set_tools(tool("a"), tool("b"))          # announce=False sends no list_changed
    server.change("echo", description="Other")      # likewise
    server.configure(page_size=2)                   # see `configure`
    server.behave("echo", text="Hi")                # what that tool does from now on
    server.calls()                                  # [{"name", "arguments", "pid"}], all processes
    server.wait_for("call", count=1)                # also "cancel", "start", "list", "reply"
    server.release()                                # lets `wait` go on, now and in future

A tool answers with its arguments as JSON text, unless it has a behaviour: the keywords of `behave`,
or an argument `do` for one call, as in `{"do": {"progress": 2, "text": "Hi"}}`. They happen in this
order:

    stderr="text"       write that to stderr
    progress=3          report progress that often, `pause=SECONDS` apart; or a list of messages
    notify={...}        send that notification, such as {"method": "notifications/message"}
    ask="roots/list"    send that request; the client's answer is recorded as a "reply"
    question={...}      ask that, with "method" and "params", in the revision's way, and answer
                        with the client's reply as JSON text
    task=True           in the stateless revision, do the rest as a task
    spawn=True          start a grandchild in its own session that ignores SIGTERM ("spawn")
    wait=True           wait for `release()`; or wait="name" for `release("name")`
    hang=True           never answer this call; `freeze=True` also stops reading and ignores SIGTERM
    crash=3             exit with that code
    flood="stdout"      endless notifications; or "stderr", "progress", "blank", "line" (no end)
    junk="text"         write that where a message belongs
    resume=True         over HTTP, hang up, and keep the answer for a GET with Last-Event-ID
    status=500          over HTTP, answer with that status
  and then one answer:
    error={...}         a JSON-RPC error, with "code", "message" and perhaps "data"
    result={...}        exactly that result
    text="Hi"           that text; `huge=N` is N bytes of it
    report=True         {"cwd", "env", "pid"} as structuredContent
"""

import json
import os
import select
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

STATELESS = "2026-07-28"
RESERVED = "io.modelcontextprotocol/"
POLL_SECONDS = 0.005


def tool(name, **fields):
    return {
        "name": name,
        "description": f"The {name} tool.",
        "inputSchema": {"type": "object"},
    } | fields


class ToolServer:
    def __init__(self, folder, revision="2025-11-25"):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.command = [sys.executable, "-I", "-S", str(Path(__file__).resolve()), str(self.folder)]
        self._script = {"revision": revision, "behaviours": {}, "announcements": 0}
        self.set_tools(
            tool("echo", annotations={"readOnlyHint": True}),
            tool("write", annotations={"openWorldHint": False}),
            tool("send"),
            announce=False,
        )

    def configure(self, **settings):
        """instructions="text"; page_size=N; cursors="repeating" or "endless"; on_start={...} and
        on_list={...}, behaviours for those moments. Over HTTP: token="x" demands that bearer token,
        plain_json=True answers without a stream, moved_to=URL redirects /moved (to /mcp if unset),
        session="other" forgets the sessions so far. batches=True sends each answer in a batch.
        cursors="empty" names the second page "", and "empty_end" ends the list with that.
        resources={URI: text} and prompts={name: text} serve those, and declare logging too.
        speaks=[revisions] refuses a greeting in any other, and names these.
        in_folder={folder: [descriptors]} replaces the tools of a process that runs there.
        """
        self._script |= settings
        draft = self.folder / "script.draft"
        draft.write_text(json.dumps(self._script))
        draft.replace(self.folder / "script.json")

    def set_tools(self, *tools, announce=True):
        self.configure(tools=list(tools), announcements=self._script["announcements"] + announce)

    def change(self, name, *, announce=True, **fields):
        tools = [old | fields if old["name"] == name else old for old in self._script["tools"]]
        self.set_tools(*tools, announce=announce)

    def behave(self, name, **behaviour):
        self.configure(behaviours=self._script["behaviours"] | {name: behaviour})

    def release(self, name=True):
        (self.folder / f"released-{name}").touch()

    def records(self, kind):
        path = self.folder / f"{kind}.jsonl"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [json.loads(line) for line in lines]

    def calls(self):
        return self.records("call")

    def cancels(self):
        return self.records("cancel")

    def wait_for(self, kind, count=1, seconds=30):
        """The records of that kind, once there are that many."""
        deadline = time.monotonic() + seconds
        while len(found := self.records(kind)) < count:
            assert time.monotonic() < deadline, f"only {len(found)} of {count} {kind} records"
            time.sleep(POLL_SECONDS)
        return found

    @contextmanager
    def http(self, port=0):
        import subprocess

        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([*self.command, str(port)], **pipes) as process:
            try:
                yield f"http://127.0.0.1:{int(process.stdout.readline())}/mcp"
            finally:
                process.kill()


# The rest runs in the server's process. A `peer` is where one request's messages go.


def script():
    now = json.loads(Path(sys.argv[1], "script.json").read_bytes())
    if "in_folder" in now:
        now["tools"] = now["in_folder"].get(str(Path.cwd()), now["tools"])
    return now


def record(kind, **fields):
    with Path(sys.argv[1], f"{kind}.jsonl").open("ab", buffering=0) as file:
        file.write(json.dumps(fields | {"pid": os.getpid()}).encode() + b"\n")


def send(peer, **message):
    peer.write(json.dumps({"jsonrpc": "2.0", **message}).encode())


def handle(message, peer):
    now, method, params = script(), message.get("method"), message.get("params", {})
    if method is None:
        record("reply", **message)
        REPLIES[message["id"]] = message
    elif method == "notifications/cancelled":
        record("cancel", id=params["requestId"])
    elif "id" in message:
        answer = answer_to(method, params, now, peer)
        if now["revision"] == STATELESS and isinstance(result := answer.get("result"), dict):
            meta = result.get("_meta", {}) | {f"{RESERVED}serverInfo": {"name": "scripted"}}
            answer["result"] = {"resultType": "complete"} | result | {"_meta": meta}
        if now.get("batches"):
            note = {"jsonrpc": "2.0", "method": "notifications/message", "params": {}}
            peer.write(
                json.dumps([note, {"jsonrpc": "2.0", "id": message["id"]} | answer]).encode()
            )
        else:
            send(peer, id=message["id"], **answer)


def answer_to(method, params, now, peer):
    stateless = now["revision"] == STATELESS
    greeting = {"capabilities": {"tools": {"listChanged": True}}}
    if "resources" in now or "prompts" in now:
        greeting["capabilities"] |= {"resources": {"subscribe": True}, "prompts": {}, "logging": {}}
    greeting |= {"instructions": now["instructions"]} if "instructions" in now else {}
    if stateless and params.get("_meta", {}).get(f"{RESERVED}protocolVersion") != STATELESS:
        data = {"supported": [STATELESS], "requested": params.get("protocolVersion", "")}
        return {"error": {"code": -32022, "message": "Unsupported version", "data": data}}
    wanted = params.get("protocolVersion", STATELESS)
    if method in ("initialize", "server/discover") and wanted not in now.get("speaks", [wanted]):
        data = {"supported": now["speaks"], "requested": wanted}
        return {"error": {"code": -32022, "message": "Unsupported version", "data": data}}
    match method:
        case "initialize":
            record("hello", **params)
            info = {"name": "scripted", "version": "1"}
            return {"result": greeting | {"protocolVersion": now["revision"], "serverInfo": info}}
        case "server/discover" if stateless:
            return {"result": greeting | {"supportedVersions": [STATELESS]} | uncached(now)}
        case "subscriptions/listen" if stateless:
            send(peer, method="notifications/subscriptions/acknowledged", params=params)
            record("listen", **params["notifications"])
            announce_changes(peer, now)
        case "tools/list":
            record("list")
            return act(now.get("on_list", {}), peer) or {"result": page(now, params.get("cursor"))}
        case "tools/call":
            name, arguments = params["name"], params.get("arguments", {})
            if "inputResponses" not in params:
                record("call", name=name, arguments=arguments)
                record("meta", meta=params.get("_meta", {}))
            if all(listed.get("name") != name for listed in now["tools"]):
                return {"error": {"code": -32602, "message": f"Unknown tool: {name}"}}
            behaviour = arguments.get("do") or now["behaviours"].get(name, {})
            token = params.get("_meta", {}).get("progressToken")
            if "task" in behaviour:
                TASKS[task_id := f"task-{len(TASKS)}"] = {"behaviour": behaviour}
                return {"result": {"resultType": "task", "taskId": task_id, "status": "working"}}
            if "question" in behaviour:
                return asking(behaviour["question"], params, peer, stateless)
            return act(behaviour, peer, token) or text(json.dumps(arguments, ensure_ascii=False))
        case "tasks/get" | "tasks/update" | "tasks/cancel":
            record("task", method=method)
            TASKS[params["taskId"]] |= params
            return {"result": task_now(TASKS[params["taskId"]]) if method == "tasks/get" else {}}
    return beyond_tools(method, params, now)


REPLIES, TASKS = {}, {}


def asking(question, params, peer, stateless):
    if not stateless:
        send(peer, id=(number := os.urandom(4).hex()), **question)
        while number not in REPLIES:
            time.sleep(POLL_SECONDS)
        return text(json.dumps(REPLIES[number].get("result") or REPLIES[number]["error"]))
    if params.get("requestState") == "asked":
        record("reply", result=params["inputResponses"]["q"])
        return text(json.dumps(params["inputResponses"]["q"]))
    wanted = {"inputRequests": {"q": question}, "requestState": "asked"}
    return {"result": {"resultType": "input_required"} | wanted}


def task_now(task):
    if "hang" in (do := task["behaviour"]):
        return {"status": "working", "pollIntervalMs": 50}
    if "inputResponses" not in task:
        wanted = {"inputRequests": {"q": do["question"]}, "pollIntervalMs": 50}
        return {"status": "input_required"} | wanted
    return {"status": "completed"} | text(json.dumps(task["inputResponses"]["q"]))


def beyond_tools(method, params, now):
    resources, prompts = now.get("resources", {}), now.get("prompts", {})
    match method:
        case "resources/list":
            return {"result": {"resources": [{"uri": uri, "name": uri} for uri in resources]}}
        case "resources/read" if (uri := params["uri"]) in resources:
            return {"result": {"contents": [{"uri": uri, "text": resources[uri]}]}}
        case "resources/read":
            return {"error": {"code": -32002, "message": "Not found", "data": {"uri": uri}}}
        case "resources/subscribe" | "resources/unsubscribe" | "logging/setLevel":
            record(method.partition("/")[2], **params)
            return {"result": {}}
        case "prompts/list":
            about = now.get("about_prompts", "A prompt.")
            return {"result": {"prompts": [{"name": x, "description": about} for x in prompts]}}
        case "prompts/get":
            content = {"type": "text", "text": prompts[params["name"]]}
            return {"result": {"messages": [{"role": "user", "content": content}]}}
    return {"error": {"code": -32601, "message": "Method not found"}}


def uncached(now):
    return {"ttlMs": 0, "cacheScope": "private"} if now["revision"] == STATELESS else {}


def page(now, cursor):
    start = now["page_size"] if (cursor, now.get("cursors")) == ("", "empty") else int(cursor or 0)
    end = start + now.get("page_size", len(now["tools"]) or 1)
    listed = {"tools": now["tools"][start:end]} | uncached(now)
    if now.get("cursors") == "repeating":
        return listed | {"nextCursor": "1"}
    more = end < len(now["tools"]) or now.get("cursors") == "endless"
    if (now.get("cursors"), more) == ("empty_end", False) or (now.get("cursors"), start) == (
        "empty",
        0,
    ):
        return listed | {"nextCursor": ""}
    return listed | {"nextCursor": str(end)} if more else listed


def announce_changes(peer, since):
    seen = since["announcements"]
    while True:
        peer.pause(4 * POLL_SECONDS)
        if seen != (seen := script()["announcements"]):
            send(peer, method="notifications/tools/list_changed")


def text(words):
    return {"result": {"content": [{"type": "text", "text": words}]}}


def act(do, peer, token=None):
    """Play one behaviour. Returns its answer, if it has one."""
    if "stderr" in do:
        print(do["stderr"], file=sys.stderr, flush=True)
    steps = do.get("progress", [])
    for done, words in enumerate(["Working"] * steps if isinstance(steps, int) else steps, 1):
        peer.pause(do.get("pause", 0))
        report = {"progressToken": token, "progress": done, "message": words}
        send(peer, method="notifications/progress", params=report)
    if "notify" in do:
        send(peer, **do["notify"])
    if "ask" in do:
        send(peer, id="question", method=do["ask"], params={})
    if "spawn" in do:
        spawn_grandchild()
    while "wait" in do and not Path(sys.argv[1], f"released-{do['wait']}").exists():
        peer.pause(POLL_SECONDS)
    if "freeze" in do:
        FROZEN.set()
        record("freeze")
    while "hang" in do or "freeze" in do:
        peer.pause(1)
    if "crash" in do:
        os._exit(do["crash"])
    while "flood" in do:
        flood(do["flood"], peer, token)
    if "junk" in do:
        peer.write(do["junk"].encode())
    if "resume" in do:
        peer.hang_up_for_now()
    if "status" in do:
        peer.respond(do["status"], b"Scripted status")
        raise ConnectionError
    if "report" in do:
        facts = {"cwd": str(Path.cwd()), "env": dict(os.environ), "pid": os.getpid()}
        return {"result": {"content": [], "structuredContent": facts}}
    if "huge" in do or "text" in do:
        return text(do.get("text", "x " * (do.get("huge", 0) // 2)))
    return {key: do[key] for key in ("error", "result") if key in do}


def flood(kind, peer, token):
    match kind:
        case "stderr":
            os.write(2, b"noise\n" * 10_000)
        case "line":
            peer.write_raw(b"x" * 65536)
        case "blank":
            peer.write_raw(b"\n" * 65536)
        case "progress":
            report = {"progressToken": token, "progress": 1}
            send(peer, method="notifications/progress", params=report)
        case _:
            send(peer, method="notifications/message", params={"level": "info", "data": "noise"})


def spawn_grandchild():
    stubborn = ["/bin/sh", "-c", "trap '' TERM; exec sleep 600"]
    record("spawn", child=subprocess.Popen(stubborn, start_new_session=True).pid)


FROZEN = threading.Event()


def in_background(work, *arguments):
    def quietly():
        with suppress(ConnectionError, FileNotFoundError):
            work(*arguments)

    threading.Thread(target=quietly, daemon=True).start()


class StdioPeer:
    lock = threading.Lock()
    pause = staticmethod(time.sleep)

    def write(self, line):
        self.write_raw(line + b"\n")

    def write_raw(self, data):
        with self.lock:
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()


def serve_stdio():
    peer = StdioPeer()
    signal.signal(signal.SIGTERM, lambda *_: FROZEN.is_set() or os._exit(143))
    act(script().get("on_start", {}), peer)
    for line in sys.stdin.buffer:
        if FROZEN.is_set():
            break
        message = json.loads(line)
        if message.get("method") == "notifications/initialized":
            in_background(announce_changes, peer, script())
        in_background(handle, message, peer)
    while FROZEN.is_set():
        time.sleep(1)
    os._exit(0)


def serve_http(port):
    import queue
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    def session():
        return f"{os.getpid()}{script().get('session', '')}"

    kept_answers = queue.Queue()

    class HttpPeer(BaseHTTPRequestHandler):
        streaming = resuming = False

        def log_message(self, *_):
            pass

        def respond(self, status, body=b"", kind="application/json", **headers):
            self.send_response(status)
            if script()["revision"] != STATELESS:
                headers["mcp-session-id"] = session()
            for name, value in (headers | {"content-type": kind}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def write(self, data):
            if self.resuming:
                kept_answers.put(data)
            elif script().get("plain_json"):
                self.respond(200, data)
            else:
                self.write_raw(b"data: " + data + b"\n\n")

        def write_raw(self, data):
            if not self.streaming:
                self.streaming = True
                self.respond(200, kind="text/event-stream")
            self.wfile.write(data)

        def hang_up_for_now(self):
            self.write_raw(b"id: 1\nretry: 10\ndata:\n\n")
            self.resuming = True

        def pause(self, seconds):
            if select.select([self.connection], [], [], seconds)[0]:
                raise ConnectionError

        def admitted(self, opening=False):
            now = script()
            sessionless = opening or now["revision"] == STATELESS
            record("http", verb=self.command, headers=dict(self.headers))
            if self.path == "/moved":
                self.respond(307, location=now.get("moved_to", "/mcp"))
            elif "token" in now and self.headers["authorization"] != f"Bearer {now['token']}":
                self.respond(401, b"Who are you?")
            elif sessionless or self.headers["mcp-session-id"] == session():
                return True
            else:
                self.respond(404 if self.headers["mcp-session-id"] else 400, b"No such session")
            return False

        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if not self.admitted(opening=message.get("method") == "initialize"):
                return
            try:
                handle(message, self)
                if "id" not in message or "method" not in message:
                    self.respond(202)
            except ConnectionError:
                if script()["revision"] == STATELESS and message["method"] == "tools/call":
                    record("cancel", id=message["id"])

        def do_GET(self):
            now = script()
            with suppress(ConnectionError):
                if not self.admitted():
                    return
                if self.headers["last-event-id"]:
                    self.write(kept_answers.get())
                elif now.get("plain_json"):
                    self.respond(405)
                else:
                    self.write_raw(b": open\n\n")
                    announce_changes(self, now)

        def do_DELETE(self):
            if self.admitted():
                self.respond(200)

    ThreadingHTTPServer.request_queue_size = 128
    server = ThreadingHTTPServer(("127.0.0.1", port), HttpPeer)
    print(server.server_port, flush=True)
    in_background(server.serve_forever)
    sys.stdin.read()  # It ends with the test's process.


if __name__ == "__main__":
    record("start")
    if len(sys.argv) > 2:
        serve_http(int(sys.argv[2]))
    else:
        serve_stdio()
