/** Highlights the words that a search found. */

import { showWhole } from "./text.js";
import { el } from "./ui.js";

const MAX_MARKS = 200;

/**
 * Wraps the occurrences of `words` in `element` in marks, and gives those.
 * @param {HTMLElement} element
 * @param {string[]} words
 */
export function markWords(element, words) {
  const longestFirst = words.filter((word) => word.trim()).sort((a, b) => b.length - a.length);
  if (longestFirst.length === 0) return [];
  // A snippet has one space wherever the text has any run of white space.
  const patterns = longestFirst.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replaceAll(" ", "\\s+"));
  const pattern = new RegExp(patterns.join("|"), "gi");
  showWhole(element);

  /** @type {HTMLElement[]} */
  const marks = [];
  for (const node of textNodes(element)) {
    const matches = [...node.data.matchAll(pattern)].slice(0, MAX_MARKS - marks.length);
    // Working from the end keeps the positions of the earlier matches valid.
    const made = matches.reverse().map((match) => {
      const range = new Range();
      const mark = el("mark", "");
      range.setStart(node, match.index);
      range.setEnd(node, match.index + match[0].length);
      range.surroundContents(mark);
      return mark;
    });
    marks.push(...made.reverse());
  }
  return marks;
}

/**
 * The text of `element`, without the previews of its folds.
 * @param {HTMLElement} element
 */
function textNodes(element) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  /** @type {Text[]} */
  const nodes = [];
  while (walker.nextNode()) nodes.push(/** @type {Text} */ (walker.currentNode));
  return nodes.filter((node) => !node.parentElement?.closest("summary"));
}
