// The document: its pages or its text, with marks on it. Offsets count code points, as Python's do.

import { $, element } from "./common.js";

export class DocumentView {
  constructor(found, onPick) {
    Object.assign(this, found, { letters: Array.from(found.text), onPick, marks: [] });
    this.showsPages = found.pages > 0;
    this.draw();
  }

  toggle() {
    this.showsPages = this.pages > 0 && !this.showsPages;
    this.draw();
    this.mark(this.marks, true);
  }

  slice(start, end) {
    return this.letters.slice(start, end).join("");
  }

  draw() {
    this.spans = [];
    const parts = this.showsPages ? this.drawPages() : [this.drawText()];
    $("#document").replaceChildren(...parts);
    $("#document").scrollTop = 0;
  }

  drawPages() {
    const pages = Array.from({ length: this.pages }, (_, index) => {
      const src = `documents/${this.number}/pages/${index + 1}`;
      const image = element("img", { loading: "lazy", src, alt: `Page ${index + 1}` });
      image.onload = () => this.isSteady || this.reveal();
      return element("div", { className: "page" }, image);
    });
    let first = null;
    const dragged = (last) => [Math.min(first, last), Math.max(first, last)];
    this.spans = this.words.map(([, , page, left, top, right, bottom], index) => {
      const span = element("span");
      const box = { left, top, width: right - left, height: bottom - top };
      for (const [side, share] of Object.entries(box)) span.style[side] = `${100 * share}%`;
      span.onmousedown = (event) => {
        event.preventDefault();
        first = index;
        span.onmouseenter();
      };
      span.onmouseenter = () => {
        if (first === null) return;
        this.range = dragged(index);
        const [from, to] = this.range;
        this.spans.forEach((own, at) => own.classList.toggle("dragged", from <= at && at <= to));
      };
      pages[page - 1].append(span);
      return span;
    });
    $("#document").onwheel = () => (this.isSteady = true);
    document.onmouseup = () => {
      if (first === null) return;
      first = null;
      for (const span of this.spans) span.classList.remove("dragged");
      this.pick(this.words[this.range[0]][0], this.words[this.range[1]][1]);
    };
    return pages;
  }

  drawText() {
    const body = (this.body = element("div", { className: "text" }, this.text));
    document.onmouseup = () => {
      const selection = getSelection();
      if (selection.isCollapsed || !body.contains(selection.anchorNode)) return;
      if (!body.contains(selection.focusNode)) return;
      const range = selection.getRangeAt(0);
      const before = range.cloneRange();
      before.setStart(body, 0);
      before.setEnd(range.startContainer, range.startOffset);
      const start = Array.from(before.toString()).length;
      const end = start + Array.from(range.toString()).length;
      selection.removeAllRanges();
      this.pick(start, end);
    };
    return body;
  }

  // Without the spaces and commas that a drag takes along.
  pick(start, end) {
    while (start < end && /[\s,;:]/.test(this.letters[start])) start++;
    while (start < end && /[\s,;:]/.test(this.letters[end - 1])) end--;
    if (start < end) this.onPick({ text: this.slice(start, end), place: [start, end] });
  }

  // Each mark has a start, an end, a kind and a key. Where they overlap, the earlier one shows.
  mark(marks, scrolls) {
    this.marks = marks;
    const style = (node, mark, isFirst) => {
      node.className = mark ? `marked ${mark.kind}` : "";
      if (mark && isFirst && mark.key) node.dataset.key = mark.key;
      else delete node.dataset.key;
      return node;
    };
    const at = (start, end) => marks.find((mark) => mark.start < end && start < mark.end);
    if (this.showsPages) {
      this.words.forEach(([start, end], index) => {
        const mark = at(start, end);
        style(this.spans[index], mark, mark && start <= mark.start);
      });
    } else {
      const edges = new Set([0, this.letters.length, ...marks.flatMap((m) => [m.start, m.end])]);
      const cuts = [...edges].sort((a, b) => a - b);
      const pieces = cuts.slice(1).map((end, index) => {
        const [start, text] = [cuts[index], this.slice(cuts[index], end)];
        const mark = at(start, end);
        return mark ? style(element("mark", {}, text), mark, start === mark.start) : text;
      });
      this.body.replaceChildren(...pieces);
    }
    if (scrolls) this.reveal();
  }

  reveal() {
    const mark = $("#document .active") ?? $("#document .other");
    const [own, view] = [mark, $("#document")].map((node) => node?.getBoundingClientRect());
    if (own && (own.top < view.top || own.bottom > view.bottom)) mark.scrollIntoView({ block: "center" });
  }
}
