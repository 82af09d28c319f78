"use strict";
// Following a link into a closed fold, for the browsers that do not open it by themselves.

// Open the folds around the element that a part of an address such as "#table-a3" names, and scroll to it.
function revealTarget(hash) {
  const target = document.getElementById(hash.slice(1));
  let fold = target?.closest("details:not([open])");
  if (!fold) return;
  while (fold) {
    fold.open = true;
    fold = fold.closest("details:not([open])");
  }
  target.scrollIntoView();
}

// A click is watched as well as the address, which does not change when the same link is followed twice.
document.addEventListener("click", (event) => revealTarget(event.target.closest("a")?.hash ?? ""));
window.addEventListener("hashchange", () => revealTarget(location.hash));
revealTarget(location.hash);
