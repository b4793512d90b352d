// An HTTP server on the loopback, and a client that sends it this many requests.
const crypto = require("crypto");
const http = require("http");

function renderRow(row) {
  return `<tr><td>${row.id}</td><td>${row.name.replace(/&/g, "&amp;")}</td></tr>`;
}

function answer(request, response) {
  const count = Number(new URL(request.url, "http://localhost").searchParams.get("rows"));
  const rows = Array.from({ length: count }, (_, id) => ({ id, name: `a&b ${(id * 7919) % 101}` }));
  const page = rows.sort((a, b) => (a.name < b.name ? -1 : 1)).map(renderRow).join("");
  response.setHeader("ETag", crypto.createHash("sha1").update(page).digest("hex"));
  response.end(JSON.stringify({ page }));
}

const agent = new http.Agent({ keepAlive: true });
let left = Number(process.argv[2]);

function ask() {
  if (left-- <= 0) process.exit();
  const target = { host: "127.0.0.1", port: server.address().port, path: `/?rows=${left % 100}`, agent };
  http.get(target, (response) => response.resume().on("end", ask));
}

const server = http.createServer(answer).listen(0, "127.0.0.1", () => Array.from({ length: 16 }, ask));
