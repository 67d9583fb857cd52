// Each side of the comparison, behind the same verbs. A side has:
//   open   (urls), which imports its library and gives the verbs
//   label  its name as a peer
//   needs  the programs that it cannot run without
import { COMMAND_LINES } from "./command-lines.mjs";
import { E2B } from "./e2b.mjs";
import { OURS } from "./ours.mjs";
import { PLAIN } from "./plain.mjs";
import { PROCESSES } from "./processes.mjs";
import { SCORING } from "./scoring.mjs";
import { SERVERS } from "./servers.mjs";
import { UNDICI } from "./undici.mjs";

export const SIDES = { ...OURS, ...E2B, ...UNDICI, ...PROCESSES, ...COMMAND_LINES, ...SCORING, ...PLAIN, ...SERVERS };
