// What is open is in the address, such as #event=ID or #view=dropped&recording=ID, so it can be linked to.

export const route = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export function link(parts) {
  return `#${new URLSearchParams(Object.entries(parts).filter(([, value]) => value))}`;
}

export function go(parts) {
  location.hash = link(parts);
}
