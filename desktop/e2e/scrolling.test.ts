// Long transcripts, following the stream, and keeping the reader's place.

import type { Locator } from 'playwright-core'
import { expect, test } from 'vitest'
import { PARENT, startChat, type Chat } from './rig'
import { growHistory, loadAll } from './rig/history'
import { LAPTOP, type Window } from './rig/window'

const paragraphs = (count: number): string => Array.from({ length: count }, (_, n) => `Line ${n + 1}.\n\n`).join('')

const distanceToEnd = (window: Window): Promise<number> =>
  window.transcript.getByRole('region').evaluate((box) => box.scrollHeight - box.scrollTop - box.clientHeight)

/** Where an element is, or NaN while the virtual list scrolls or has rows to measure, which it marks by styles. */
const heightOf = (mark: Locator): Promise<number> =>
  mark.evaluateAll(([element]) =>
    !element || document.querySelector('.transcript :is([style*="pointer-events"], [style*="visibility"])')
      ? NaN
      : element.getBoundingClientRect().y,
  )

async function placeOf(mark: Locator): Promise<number> {
  let place = NaN
  await expect.poll(async () => (place = await heightOf(mark))).not.toBeNaN()
  return place
}

const isAt = (mark: Locator, place: number): Promise<void> => expect.poll(() => heightOf(mark)).toBeCloseTo(place, -1)

async function followsTo(window: Window, text: string): Promise<void> {
  await window.shows(text)
  await expect.poll(() => distanceToEnd(window)).toBeLessThan(5)
  await placeOf(window.transcript)
}

async function scrollUp(window: Window): Promise<void> {
  await window.transcript.hover()
  await window.page.mouse.wheel(0, -900)
  await expect.poll(() => distanceToEnd(window)).toBeGreaterThan(450)
}

/** A chat in a window that its transcript will outgrow, with a second tab. */
async function startLowChat(): Promise<Chat> {
  const chat = await startChat()
  await chat.window.page.setViewportSize(LAPTOP)
  await chat.spawn('Look around')
  return chat
}

async function leaveAndReturn(window: Window): Promise<void> {
  await window.tab(/Look around/).click()
  await window.shows('Task from the parent')
  await window.tab('Chat').click()
}

test('the view follows the stream until the reader scrolls up, and keeps their place across tabs', async () => {
  const chat = await startLowChat()
  const { window } = chat
  await growHistory(chat, 100)
  chat.turn.say(`${paragraphs(10)}First end.\n\n`)
  await followsTo(window, 'First end.')

  await scrollUp(window)
  const mark = window.transcript.getByText('Round 4 looks')
  const place = await placeOf(mark)
  chat.turn.say(`${paragraphs(10)}Second end.\n\n`)
  await window.shows('Second end.')
  await isAt(mark, place)
  await leaveAndReturn(window)
  await isAt(mark, place)

  await window.button('Jump to latest').click()
  chat.turn.say(`${paragraphs(10)}Third end.`)
  await followsTo(window, 'Third end.')
})

test('someone reading the middle of a long reply stays there when it ends, and across tabs', async () => {
  const chat = await startLowChat()
  const { window } = chat
  chat.turn.say(paragraphs(80))
  await followsTo(window, 'Line 80.')
  await scrollUp(window)
  const mark = window.transcript.getByText('Line 40.')
  const place = await placeOf(mark)

  await chat.call(['glob_search', { pattern: '*' }])
  chat.turn.say('The next reply.')
  await window.shows('The next reply.')
  await isAt(mark, place)
  await leaveAndReturn(window)
  await isAt(mark, place)
})

test('a row that is unfolded stays where it is, and folding it again resumes the following', async () => {
  const chat = await startLowChat()
  const { window } = chat
  chat.turn.say(paragraphs(30))
  await chat.call(['glob_search', { pattern: '*' }])
  chat.turn.say('First end.\n\n')
  await followsTo(window, 'First end.')
  const row = window.call('glob_search')
  const place = await placeOf(row)
  await window.unfold('glob_search')
  await window.button('Jump to latest').waitFor()
  await isAt(row, place)

  await row.getByRole('button', { expanded: true }).press('Enter')
  await window.button('Jump to latest').waitFor({ state: 'detached' })
  chat.turn.say(`${paragraphs(10)}Second end.`)
  await followsTo(window, 'Second end.')
})

test('a card takes clicks while the stream scrolls the view', async () => {
  const chat = await startLowChat()
  const { window } = chat
  const button = window.button('View process')
  await window.transcript.locator('.row').filter({ has: button }).waitFor()
  const watch = await button.evaluateHandle((element) => ({
    whileScrolling: new Promise((resolve) =>
      new MutationObserver(
        () => element.closest('[style*="pointer-events"]') && resolve(getComputedStyle(element).pointerEvents),
      ).observe(document.body, { attributes: true, subtree: true }),
    ),
  }))
  // Enough to scroll, and too little to push the card out of sight.
  chat.turn.say(paragraphs(16))
  expect(await watch.evaluate(({ whileScrolling }) => whileScrolling)).toBe('auto')
})

test('thinking that was unfolded as it streamed stays so once it is stored', async () => {
  const { window, turn, model } = await startChat()
  turn.think('First thought.\nSecond thought.')
  await window.button(/^Thinking/).press('Enter')
  await window.shows('First thought.')
  turn.call(['glob_search', { pattern: '*' }])
  ;(await model.next(PARENT)).say('Done.')
  await window.shows(/First thought\.[^]*Done\./)
})

test(
  '5,000 messages open at their end, page back to their start, and draw only what is in sight',
  { timeout: 300_000 },
  async () => {
    const chat = await startChat({}, { MIDCOURSE_MAX_ROUNDS: '1000' })
    await chat.window.page.goto('/#/')
    await growHistory(chat, 5000)
    const window = await chat.openAgain({ viewport: LAPTOP })
    await followsTo(window, 'Find *.23')
    await loadAll({ window })
    await expect.poll(() => window.transcript.locator('.row').count()).toSatisfy((n: number) => n > 10 && n < 100)
  },
)
