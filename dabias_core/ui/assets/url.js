// Rewrites the query string of the current history entry. `st.query_params` can only add an entry.
export default function ({ data: { query, revision } }) {
  if (revision <= window.dabiasUrlRevision) return; // an instance from an earlier script run
  window.dabiasUrlRevision = revision;
  history.replaceState(history.state, "", Object.assign(new URL(location), { search: query }));
  // So that a page opened in a new tab shows the same task and runs.
  for (const link of document.querySelectorAll('[data-testid="stSidebarNavLink"]')) link.search = query;
}
