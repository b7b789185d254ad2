const $ = (id) => document.getElementById(id);
let running = null; // aborting it closes the connection, and the server then cancels the call
let report = "";

async function api(path, request = {}) {
  const token = $("token").value.trim();
  const headers = { ...request.headers, ...(token && { Authorization: `Bearer ${token}` }) };
  const response = await fetch(`api/${path}`, { ...request, headers });
  if (response.status === 401) {
    $("sign-in").hidden = false;
    throw new Error(token ? "That is not the server's token." : "This server needs its token.");
  }
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({})); // a proxy's is not JSON
  throw new Error(refusal.error ?? `The server answered ${response.status} ${response.statusText}.`);
}

async function* messages(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part; !(part = await reader.read()).done; ) {
    const lines = (rest + part.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

async function diagnose(signal) {
  const params = $("params").value.trim();
  const response = await api("diagnose", {
    method: "POST",
    signal,
    headers: { "Content-Type": "application/json", Accept: "application/x-ndjson" },
    body: JSON.stringify({
      original_sql: $("sql").value,
      ddl: $("definitions").value,
      run_benchmark: $("benchmark").checked,
      options: params ? { params } : {},
    }),
  });
  for await (const message of messages(response)) {
    if (message.report_html) return message.report_html;
    if (message.error) throw new Error(message.error);
    $("step").textContent = message.progress.replace(/^[\d.,]+ \w+: /, ""); // we show a clock
  }
  throw new Error("The server stopped before the diagnosis was ready.");
}

function show(html) {
  report = html;
  const main = new DOMParser().parseFromString(html, "text/html").querySelector("main");
  $("result").replaceChildren(main ?? "");
  $("download").hidden = !main;
  main?.querySelector("#verdict").scrollIntoView({ behavior: "smooth", block: "nearest" });
}

function setRunning(controller) {
  running = controller;
  $("input").classList.toggle("busy", !!running);
  $("submit").disabled = !!running;
  $("cancel").hidden = !running;
  $("clock").textContent = "";
}

async function showHealth() {
  try {
    const { engine } = await (await api("health")).json();
    $("health").textContent = engine === "extension" ? "Runs in the extension" : "Runs in the client, with no history";
  } catch (error) {
    $("health").textContent = error.message;
  }
}

$("input").addEventListener("submit", async (event) => {
  event.preventDefault();
  if (running) return;
  setRunning(new AbortController());
  show("");
  $("failure").hidden = true;
  $("step").textContent = "planning and running the query";
  const started = Date.now();
  const clock = setInterval(() => ($("clock").textContent = `${Math.floor((Date.now() - started) / 1000)} s`), 200);
  try {
    show(await diagnose(running.signal));
    $("step").textContent = "Done. Nothing was applied.";
  } catch (error) {
    const cancelled = running.signal.aborted;
    $("step").textContent = cancelled ? "Cancelled." : "";
    $("failure").textContent = error instanceof TypeError ? "The server cannot be reached." : error.message;
    $("failure").hidden = cancelled;
  } finally {
    clearInterval(clock);
    setRunning(null);
  }
});

$("input").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("input").requestSubmit();
});
$("cancel").addEventListener("click", () => running?.abort());
$("token").addEventListener("change", showHealth);
$("download").addEventListener("click", () => {
  const href = URL.createObjectURL(new Blob([report], { type: "text/html" }));
  Object.assign(document.createElement("a"), { href, download: "sql-surgeon-report.html" }).click();
  URL.revokeObjectURL(href);
});
showHealth();
