// A static file server on the loopback interface: `node tools/serve.js [directory] [port]`.

import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join, normalize } from "node:path";

/** @type {Record<string, string>} */
const MIME_TYPES = {
  ".css": "text/css",
  ".html": "text/html",
  ".js": "text/javascript",
  ".svg": "image/svg+xml",
  ".wasm": "application/wasm",
};

/**
 * Returns the contents of the file that `urlPath` maps to, or `null` if it cannot be read.
 * @param {Record<string, string>} mounts
 * @param {string} urlPath
 */
async function readMountedFile(mounts, urlPath) {
  const prefix = Object.keys(mounts).find((prefix) => urlPath.startsWith(prefix));
  if (!prefix) return null;
  return readFile(join(mounts[prefix], normalize(`/${urlPath.slice(prefix.length)}`))).catch(() => null);
}

/**
 * @param {Record<string, string>} mounts The directory for each URL path prefix. The first matching prefix is used.
 * @param {number} port 0 selects a free port.
 * @returns {Promise<{ origin: string, close: () => void }>}
 */
export function serve(mounts, port = 0) {
  const server = createServer(async (request, response) => {
    const urlPath = new URL(request.url ?? "", "http://localhost").pathname.replace(/\/$/, "/index.html");
    const body = await readMountedFile(mounts, urlPath);
    response.writeHead(body ? 200 : 404, {
      "content-type": MIME_TYPES[extname(urlPath)] ?? "application/octet-stream",
      "content-length": body?.length ?? 0,
    });
    response.end(body);
  });
  return new Promise((resolve, reject) => {
    server.on("error", reject).listen(port, "127.0.0.1", () => {
      const address = /** @type {import("node:net").AddressInfo} */ (server.address());
      resolve({ origin: `http://127.0.0.1:${address.port}`, close: () => server.close().closeAllConnections() });
    });
  });
}

/**
 * Serves `directory` on `port`, or on a free port if that one is in use.
 * @param {string} directory
 * @param {number} port
 */
export function serveDirectory(directory, port) {
  return serve({ "/": directory }, port).catch(() => serve({ "/": directory }));
}

if (process.argv[1] === import.meta.filename) {
  const [directory = "dist", port = "8080"] = process.argv.slice(2);
  const { origin } = await serveDirectory(directory, Number(port));
  console.log(`Unbraid is at ${origin}/`);
}
