// Keeps the reader's selection in a reply that is redrawn as it streams, and then replaced by its stored row.

import { nextTick, watch, type Ref, type WatchSource } from 'vue'

const STREAMING = '.streaming .markdown'
const STORED = '.stored .markdown'

type Point = [node: Node, offset: number]

function charactersBefore(within: Node, [node, offset]: Point): number {
  const range = new Range()
  range.setStart(within, 0)
  range.setEnd(node, offset)
  return range.toString().length
}

function pointAfter(within: Node, characters: number): Point {
  const texts = document.createTreeWalker(within, NodeFilter.SHOW_TEXT)
  for (let left = characters; texts.nextNode(); left -= (texts.currentNode as Text).length) {
    if (left <= (texts.currentNode as Text).length) return [texts.currentNode, left]
  }
  return [within, within.childNodes.length]
}

/** `changes` is what makes the transcript under `root` redraw. */
export function useKeptSelection(root: Readonly<Ref<HTMLElement | null>>, changes: WatchSource): void {
  watch(changes, async () => {
    const selection = getSelection()
    if (!selection?.anchorNode || !selection.focusNode || selection.isCollapsed) return
    const before = root.value?.querySelector(STREAMING)
    const ends: Point[] = [
      [selection.anchorNode, selection.anchorOffset],
      [selection.focusNode, selection.focusOffset],
    ]
    if (!before || !ends.some(([node]) => before.contains(node))) return
    const kept = ends.map((end) => (before.contains(end[0]) ? charactersBefore(before, end) : end))
    const opening = before.textContent.trim().slice(0, 20)

    await nextTick()
    const replies = [...(root.value?.querySelectorAll(`${STREAMING}, ${STORED}`) ?? [])]
    const after = before.isConnected
      ? before
      : replies.findLast((reply) => reply.textContent.trim().startsWith(opening))
    if (!after) return
    const [anchor, focus] = kept.map((end) => (typeof end === 'number' ? pointAfter(after, end) : end))
    if (anchor && focus) selection.setBaseAndExtent(...anchor, ...focus)
  })
}
