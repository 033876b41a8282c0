// Calls to the server, and the page's place, which lives in the address so that a reload or a link keeps it.

const PATIENCE_MS = 20000;

/** How long to wait for more typing before the server is asked. */
export const TYPING_MS = 250;

/** An error has a `status` if the server itself answered. */
export async function call(path, { method = "GET", body } = {}) {
  const key = sessionStorage.getItem("key");
  const headers = {
    ...(key && { Authorization: `Bearer ${key.replace(/[^!-~]/g, " ")}` }),
    ...(body && { "Content-Type": "application/json" }),
  };
  const options = { method, headers, body: body && JSON.stringify(body), signal: AbortSignal.timeout(PATIENCE_MS) };
  const response = await fetch(`v1/${path}`, options).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (response?.ok && answer) return answer;
  if (!answer?.error) throw new Error("the server is not answering");
  throw Object.assign(new Error(answer.error.message), { status: response.status });
}

export const routeOf = (name, rest = "") => `bandits/${encodeURIComponent(name)}${rest}`;

/** From an address that ends in, say, `#shop?period=1h&search=red`. */
export function place() {
  const [name, ...query] = location.hash.slice(1).split("?");
  const given = Object.fromEntries(new URLSearchParams(query.join("?")));
  return { ...given, name: new URLSearchParams(`name=${name}`).get("name") };
}

export function linkTo(changes) {
  const { name, ...rest } = { ...place(), ...changes };
  const query = new URLSearchParams(Object.entries(rest).filter(([, value]) => value)).toString();
  return `#${encodeURIComponent(name)}${query && `?${query}`}`;
}

export const moveTo = (changes) => history.replaceState(null, "", linkTo(changes));
