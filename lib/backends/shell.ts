// Users' text in a command line, where it must stay text.
import { check, required, STRING } from "../bridge/checks.js";

export function quote(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/** What goes before a path that a program would take for an option, for stdin, or for part of `find`'s expression. */
export function guardOf(path: string): string {
  return /^(-|[!(),]$)/.test(path) ? "./" : "";
}

export function quotePath(name: string, path: string): string {
  check(name, path, required(STRING));
  return quote(guardOf(path) + path);
}
