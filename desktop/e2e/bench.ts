// Measures how long a key press takes to show, with 5,000 messages loaded and 16 children streaming, and in a review.

import { loadavg } from 'node:os'
import { setTimeout as pause } from 'node:timers/promises'
import { test } from 'vitest'
import { startChat } from './rig'
import { growHistory, loadAll } from './rig/history'
import { LAPTOP, type Window } from './rig/window'

const CHILDREN = 16
const DELTAS_PER_SECOND = 50
const KEYS = 200
const KEY_INTERVAL_MS = 80
/** The browser reports no quicker key press, so those count as this. */
const FLOOR_MS = 16

test('key presses under load', async () => {
  const chat = await startChat({}, { MIDCOURSE_MAX_ROUNDS: '1000' })
  await chat.window.page.goto('about:blank')
  await growHistory(chat, 5000)
  const window = await chat.openAgain({ viewport: LAPTOP })
  await window.shows('Find *.23')
  await loadAll({ window })
  await window.button('Jump to latest').click()

  const turns = []
  for (let n = 1; n <= CHILDREN; n++) turns.push((await chat.spawn(`Part ${n}`)).turn)
  await window.box.focus()
  const streams = [...turns, chat.turn]
  let words = 0
  const streaming = setInterval(() => {
    const word = ++words % 60 === 0 ? 'end.\n\n' : words % 7 === 0 ? '**bold** ' : `word${words} `
    for (const turn of streams) turn.say(word)
  }, 1000 / DELTAS_PER_SECOND)
  await measure(window, ['a', 'a', 'a', 'a', 'a', 'Space'])
  clearInterval(streaming)
})

test('key presses while a command prints', async () => {
  const chat = await startChat({ permissionLevel: 'FULL' })
  await chat.window.page.setViewportSize(LAPTOP)
  chat.turn.call(['shell', { command: 'while :; do seq -f "line %g of $RANDOM" 100; sleep 0.02; done' }])
  await chat.window.shows(/line \d+ of/, chat.window.transcript.locator('.output'))
  await chat.window.box.focus()
  await measure(chat.window, ['a', 'a', 'a', 'a', 'a', 'Space'])
  await chat.server.api('POST', `/sessions/${chat.id}/cancel`)
})

test('paging through a review of 1,000 files', async () => {
  const chat = await startChat({ permissionLevel: 'FULL' })
  const { window } = chat
  await window.page.setViewportSize(LAPTOP)
  await chat.call(['shell', { command: 'for n in $(seq 1000); do seq 50 > file-$n.txt; done' }])
  await window.button('Review').click()
  await window.shows('+50000', window.page.getByRole('main'))
  await window.page.locator('.changed-files').focus()
  await measure(window, [...Array(25).fill('PageDown'), ...Array(25).fill('PageUp')])
})

async function measure(window: Window, keys: string[]): Promise<void> {
  // Event Timing gives the time from a key event to the paint that follows it, in steps of 8 ms.
  const slow = await window.page.evaluateHandle((durationThreshold) => {
    const durations: number[] = []
    new PerformanceObserver((list) => {
      durations.push(...list.getEntriesByName('keydown').map(({ duration }) => duration))
    }).observe({ type: 'event', durationThreshold } as PerformanceObserverInit)
    return durations
  }, FLOOR_MS)
  const devtools = await window.page.context().newCDPSession(window.page)
  await devtools.send('Performance.enable', { timeDomain: 'threadTicks' })
  const began = performance.now()
  for (let key = 0; key < KEYS; key++) {
    await window.page.keyboard.press(keys[key % keys.length] ?? '')
    await pause(KEY_INTERVAL_MS)
  }
  const { metrics } = await devtools.send('Performance.getMetrics')
  const busySeconds = metrics.find(({ name }) => name === 'TaskDuration')?.value ?? NaN
  const mainThreadPercent = Math.round((busySeconds * 100_000) / (performance.now() - began))

  const reported = await slow.jsonValue()
  const sorted = Array.from({ length: KEYS }, (_, key) => reported[key] ?? FLOOR_MS).sort((a, b) => a - b)
  const at = (share: number): number => Math.round(sorted[Math.ceil(sorted.length * share) - 1] ?? NaN)
  console.log(
    JSON.stringify({
      reported: reported.length,
      load: loadavg()[0],
      medianMs: at(0.5),
      p95Ms: at(0.95),
      p99Ms: at(0.99),
      maxMs: at(1),
      mainThreadPercent,
    }),
  )
}
