// An axe scan of each kind of page, in both themes and languages, wide and at a phone's width.

import { expect, test } from 'vitest'
import { newWindow } from './rig'
import { startBusyChat } from './rig/scene'

test.each([
  ['light, English and wide', { colorScheme: 'light', locale: 'en-US', viewport: { width: 1360, height: 1200 } }],
  ['dark, Chinese and narrow', { colorScheme: 'dark', locale: 'zh-CN', viewport: { width: 360, height: 780 } }],
] as const)('nothing serious stands in the way, and nothing overflows: %s', { timeout: 120_000 }, async (_, look) => {
  const chat = await startBusyChat()
  const options = { ...look, reducedMotion: 'reduce' } as const
  let window = await chat.openAgain(options)
  const { page } = window

  async function scan(ready: string): Promise<void> {
    await window.page.locator(ready).first().waitFor()
    expect(await window.barriers()).toEqual([])
    expect(await window.page.evaluate(() => document.documentElement.scrollWidth - innerWidth)).toBe(0)
  }

  await page.locator('.hljs-keyword').first().waitFor()
  await scan('.prompt')
  await page.locator('.files button').click()
  await scan('.diff-line .hljs-keyword')
  await window.tab(/researcher/).click()
  await scan('.option')
  if (look.viewport.width < 600) {
    await page.locator('.page-header button').last().click()
    await scan('.timeline')
  }
  await page.goto('/#/')
  await scan('.demo')

  window = await newWindow(chat.server, undefined, options)
  await window.page.goto('/')
  await scan('.sign-in')
})
