// The page's own addresses. They are all after the #, so the page also works under a proxy's path.

export const query = (fields) => new URLSearchParams(Object.entries(fields).filter(([, value]) => value != null));
export const link = (view, fields = {}) => `#/${view}?${query(fields)}`.replace(/\?$/, "");
export const monitorLink = ({ monitor, asset }) => link("monitor", { monitor, asset });

export function currentRoute() {
  const [, view, rest] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  return { view, fields: Object.fromEntries(new URLSearchParams(rest)) };
}
