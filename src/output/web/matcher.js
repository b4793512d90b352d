"use strict";

// Names are full of brackets and pluses, so a query matches as plain text or as an expression.
// It heeds case only if it has a capital.
function nameMatcher(query) {
  const heedsCase = query !== query.toLowerCase();
  const holdsText = (name) => (heedsCase ? name : name.toLowerCase()).includes(query);
  if (/^\[\w*\]?$/.test(query)) return holdsText; // "[gap]" is a name, not a set of letters
  try {
    const expression = new RegExp(query, heedsCase ? "" : "i");
    return (name) => holdsText(name) || expression.test(name);
  } catch {
    return holdsText;
  }
}
