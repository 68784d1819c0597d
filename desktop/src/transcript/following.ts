// Keeps a scrolling element at its end while its content grows, until the reader scrolls up.

import { useEventListener, useMousePressed, useResizeObserver } from '@vueuse/core'
import { ref, type Ref } from 'vue'

const AT_END_PX = 4
/** How long after the reader's own input a scroll still counts as theirs. */
const GESTURE_MS = 600

type Element = Readonly<Ref<HTMLElement | null>>

export function useFollowing(scroller: Element, content: Element): { following: Ref<boolean>; jumpToEnd: () => void } {
  const following = ref(true)
  let lastTop = 0
  let lastHeight = 0
  let lastGesture = -Infinity
  const { pressed } = useMousePressed({ target: scroller })

  const isAtEnd = (box: HTMLElement): boolean => box.scrollHeight - box.scrollTop - box.clientHeight <= AT_END_PX

  function settle(): void {
    const box = scroller.value
    if (!box) return
    if (following.value) box.scrollTop = box.scrollHeight
    else if (isAtEnd(box)) following.value = true
    lastTop = box.scrollTop
    lastHeight = box.scrollHeight
  }

  useResizeObserver([scroller, content] as Ref<HTMLElement | null>[], settle)

  // The virtual list also moves the offset, as it measures rows. Its moves come with a change of height.
  useEventListener(scroller, 'scroll', () => {
    const box = scroller.value
    if (!box) return
    const leapt = lastTop - box.scrollTop > box.clientHeight
    const byReader = pressed.value || performance.now() - lastGesture < GESTURE_MS || leapt
    if (isAtEnd(box)) following.value ||= box.scrollTop > lastTop
    else if (box.scrollTop < lastTop && byReader && box.scrollHeight >= lastHeight) following.value = false
    else if (following.value) settle()
    lastTop = box.scrollTop
    lastHeight = box.scrollHeight
  })

  const passive = { passive: true }
  useEventListener(scroller, ['touchmove', 'keydown'], () => (lastGesture = performance.now()), passive)
  useEventListener(
    scroller,
    'wheel',
    (event) => {
      if (event.deltaY < 0 && scroller.value?.scrollTop) following.value = false
    },
    passive,
  )

  // Unfolding a row must not push the row itself out of sight. Capturing sees it while it is still folded.
  useEventListener(
    scroller,
    'click',
    (event) => {
      if ((event.target as HTMLElement).closest('[aria-expanded="false"]')) following.value = false
    },
    { capture: true },
  )

  // Nor may the stream carry away the text that is being selected.
  useEventListener(document, 'selectionchange', () => {
    const selection = getSelection()
    if (selection?.isCollapsed === false && content.value?.contains(selection.anchorNode)) following.value = false
  })

  function jumpToEnd(): void {
    following.value = true
    settle()
  }

  return { following, jumpToEnd }
}
