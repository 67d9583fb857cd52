/** The canned server takes any key, but the SDKs check its form. */
export const KEY = "e2b_0123456789abcdef";
