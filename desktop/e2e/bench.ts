// Measures how long a key press takes to show, with 5,000 messages loaded and 16 children streaming.

import { setTimeout as pause } from 'node:timers/promises'
import { test } from 'vitest'
import { startChat } from './rig'
import { growHistory, loadAll } from './rig/history'

const CHILDREN = 16
const DELTAS_PER_SECOND = 50
const KEYS = 300
const KEY_INTERVAL_MS = 80

test('key presses under load', async () => {
  const chat = await startChat({}, { MIDCOURSE_MAX_ROUNDS: '1000' })
  await chat.window.page.goto('about:blank')
  await growHistory(chat, 5000)
  const window = await chat.openAgain()
  await window.shows('Find *.23')
  await loadAll({ window })
  await window.button('Jump to latest').click()

  const turns = []
  for (let n = 1; n <= CHILDREN; n++) turns.push((await chat.spawn(`Part ${n}`)).turn)
  const streams = [...turns, chat.turn]
  let words = 0
  const streaming = setInterval(() => {
    const word = ++words % 60 === 0 ? 'end.\n\n' : words % 7 === 0 ? '**bold** ' : `word${words} `
    for (const turn of streams) turn.say(word)
  }, 1000 / DELTAS_PER_SECOND)

  // From the browser's stamp on the key event to the first task after the frame that shows it.
  const delays = await window.page.evaluateHandle(() => {
    const measured: number[] = []
    addEventListener('keydown', ({ timeStamp }) => {
      const { port1, port2 } = new MessageChannel()
      port1.onmessage = () => measured.push(performance.now() - timeStamp)
      requestAnimationFrame(() => port2.postMessage(null))
    })
    return measured
  })
  await window.box.focus()
  for (let key = 0; key < KEYS; key++) {
    await window.page.keyboard.press(key % 6 === 5 ? 'Space' : 'a')
    await pause(KEY_INTERVAL_MS)
  }
  clearInterval(streaming)

  const sorted = (await delays.jsonValue()).sort((a, b) => a - b)
  const at = (share: number): number => Math.round(sorted[Math.ceil(sorted.length * share) - 1] ?? NaN)
  console.log(
    JSON.stringify({ keys: sorted.length, medianMs: at(0.5), p95Ms: at(0.95), p99Ms: at(0.99), maxMs: at(1) }),
  )
})
