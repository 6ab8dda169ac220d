// Imports the peer bundle that has the name of this worker, and exposes it to Playwright as `self.peer`.

self.peer = await import(`/bundled/${self.name}.js`);
postMessage("ready");
