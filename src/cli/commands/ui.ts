import { randomBytes } from "node:crypto";
import { findProject } from "../../journal/find-run.js";
import { RunCatalog } from "../../servers/api/run-catalog.js";
import { ApiServer } from "../../servers/api/server.js";
import { HttpServer } from "../../servers/http-server.js";
import { onAbort } from "../../util/async.js";
import { currentUser } from "../../util/current-user.js";
import { isInside, resolveExisting } from "../../util/files.js";
import { openInBrowser } from "../browser.js";
import type { Arguments } from "../command-line.js";
import { EXIT, stderr, stdout } from "../console.js";
import { Interrupts } from "../interrupts.js";
import { openServing } from "../serving.js";

export async function uiCommand(args: Arguments): Promise<number> {
  const serving = await openServing(args);
  const { runtime, warn, isServed } = serving;
  const project = findProject(resolveExisting(runtime.cwd));
  const catalog = new RunCatalog(runtime.store, (place) => isInside(resolveExisting(place), project) || isServed(place));
  const token = randomBytes(32).toString("hex");
  // Other users of the machine can read a browser's command line, so the link that odd opens works only once.
  const singleUseToken = randomBytes(32).toString("hex");
  const api = new ApiServer({ ...serving, token, singleUseToken, user: currentUser() }, catalog);
  const interrupts = new Interrupts();

  const server = await HttpServer.listen({ host: "127.0.0.1", port: 0 }, warn);
  server.serve(api.start(server));
  const link = new URL(`${server.origin}/?token=${singleUseToken}`);
  stdout.lines([`${server.origin}/?token=${token}`]);
  stderr.lines(["This link opens the runs of this project. Ctrl-C stops the server."]);
  if (!args.has("no-open"))
    openInBrowser(link, runtime.env, [project], () => warn("No browser could be opened, so open the link yourself."));
  await new Promise<void>((resolve) => onAbort(interrupts.signal, resolve));
  await server.close(() => api.close());
  return interrupts.exitCode ?? EXIT.done;
}
