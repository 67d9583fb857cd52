// What the benchmark needs besides dist/: its peers, Node, the canned server and a certificate.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";

const here = (...path) => join(import.meta.dirname, ...path);

/** This package goes beside its peers, so that Node finds each of them the same way. */
export function installPeers() {
  const link = here("node_modules/abx-native");
  if (existsSync(link) && statSync(here("node_modules")).mtimeMs >= statSync(here("package-lock.json")).mtimeMs) return;
  console.error("Installing the peers");
  const args = ["ci", "--include=optional", "--ignore-scripts", "--no-bin-links", "--no-audit", "--loglevel=error"];
  execFileSync("npm", args, { cwd: here(), stdio: ["ignore", "ignore", "inherit"] });
  symlinkSync("../..", link);
}

export const installed = (...path) => here("node_modules", ...path);
export const versionOf = (name) => JSON.parse(readFileSync(installed(name, "package.json"))).version;
export const nodePackage = (major) => `node${major}-${process.arch}`;
export const nodePath = (major) => installed(nodePackage(major), "bin/node");

export function buildServer() {
  const args = ["build", "--locked", "--release", "-p", "abx-canned", "--message-format=json-render-diagnostics"];
  const stdio = ["ignore", "pipe", "inherit"];
  const messages = execFileSync("cargo", args, { cwd: import.meta.dirname, stdio, encoding: "utf8" });
  return messages
    .trim()
    .split("\n")
    .map(JSON.parse)
    .findLast(({ executable }) => executable).executable;
}

/** Writes a key and its certificate for 127.0.0.1 to one file. */
export function makeCertificate(pem) {
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=canned";
  const extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
  execFileSync("openssl", [...`${request} ${extensions}`.split(" "), "-keyout", pem, "-out", pem], { stdio: "pipe" });
}
