import { caller, directLink, ownAuths, ownClients } from "../bridge/layers.js";
import type { Link } from "../bridge/native.js";
import type { EnvdToken, Layer } from "../layer-types.js";

/** @internal Gives the link for a URL and a token, and keeps the last, since calls come in runs. */
export class Links {
  readonly #client: Layer;
  #last: { url: string; token: EnvdToken; link: Link } | undefined;

  constructor(client: Layer) {
    this.#client = client;
  }

  to(url: string, token: EnvdToken): Link {
    if (caller.isModule) return directLink(this.#client, { url, token }, false);
    const isOurs = ownClients.untouched(this.#client) && ownAuths.untouched(token);
    if (isOurs && this.#last?.url === url && this.#last.token === token) return this.#last.link;
    const link = directLink(this.#client, { url, token }, true);
    this.#last = isOurs && { url, token, link };
    return link;
  }
}
