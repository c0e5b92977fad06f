// How to start each runner against a model at `url`. `write` puts a file in the run's HOME.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";

const PEERS_FOLDER = path.join(os.homedir(), ".cache/odd-bench-peers");
const PEER_PACKAGES = ["ai@7.1.5", "@ai-sdk/openai", "@earendil-works/pi-coding-agent@1.10.0", "@openai/codex@0.177.3"];

export const ODD = path.join(import.meta.dirname, "../dist/odd.cjs");
const peerBin = (name) => fs.realpathSync(path.join(PEERS_FOLDER, "node_modules/.bin", name));

export function installPeers() {
  fs.mkdirSync(PEERS_FOLDER, { recursive: true });
  execFileSync("npm", ["install", "--prefix", PEERS_FOLDER, "--no-audit", "--no-fund", ...PEER_PACKAGES], {
    stdio: ["ignore", 2, 2],
  });
  fs.copyFileSync(path.join(import.meta.dirname, "ai-agent.mjs"), path.join(PEERS_FOLDER, "ai-agent.mjs"));
}

export const RUNNERS = {
  floor: { tool: ["shell", "command"], args: (url) => [path.join(import.meta.dirname, "floor.cjs"), url] },
  odd: {
    tool: ["shell", "command"],
    args(url, write) {
      const provider = { name: "openai", api: "responses", base_url: url };
      const agent = {
        provider,
        model: "instant",
        tools: ["shell", "filesystem", "todo"],
        limits: { turns: 10_000 },
        compaction: false,
      };
      return [ODD, "run", write("agent.yaml", JSON.stringify(agent)), "Go."];
    },
  },
};

const CODEX_OFF = [
  "apps",
  "plugins",
  "remote_plugin",
  "api_key_model_discovery",
  "model_catalog_lookup",
  "daemon_auto_start",
  "in_app_updates",
];

export const PEERS = {
  ai: { tool: ["shell", "command"], args: (url) => [path.join(PEERS_FOLDER, "ai-agent.mjs"), url] },
  pi: {
    tool: ["bash", "command"],
    env: { PI_OFFLINE: "1", PI_SKIP_VERSION_CHECK: "1" },
    args(baseUrl, write) {
      const local = { baseUrl, api: "openai-responses", apiKey: "$OPENAI_API_KEY", models: [{ id: "instant" }] };
      write(".pi/agent/models.json", JSON.stringify({ providers: { local } }));
      return [peerBin("pi"), "--provider", "local", "--model", "instant", "-p", "Go."];
    },
  },
  codex: {
    tool: ["exec_command", "cmd"],
    args(url, write) {
      const settings = {
        model: "gpt-5.5",
        model_provider: "local",
        "model_providers.local.name": "local",
        "model_providers.local.base_url": url,
        "model_providers.local.env_key": "OPENAI_API_KEY",
        sandbox_mode: "workspace-write",
        approval_policy: "never",
        web_search: "disabled",
        check_for_update_on_startup: false,
        "analytics.enabled": false,
        "otel.metrics_exporter": "none",
        ...Object.fromEntries(CODEX_OFF.map((feature) => [`features.${feature}`, false])),
      };
      write(
        ".codex/config.toml",
        Object.entries(settings)
          .map(([key, value]) => `${key} = ${JSON.stringify(value)}\n`)
          .join(""),
      );
      return [peerBin("codex"), "exec", "Go."];
    },
  },
};
