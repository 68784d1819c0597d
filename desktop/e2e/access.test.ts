// An axe scan of each kind of page, in both themes and languages, wide and at a phone's width.

import { expect, test } from 'vitest'
import { newWindow } from './rig'
import { startBusyChat } from './rig/scene'

test.each([
  ['light, English and wide', { colorScheme: 'light', locale: 'en-US', viewport: { width: 1360, height: 1400 } }],
  ['dark, Chinese and narrow', { colorScheme: 'dark', locale: 'zh-CN', viewport: { width: 360, height: 1800 } }],
] as const)('nothing serious stands in the way, and nothing overflows: %s', async (_, look) => {
  const chat = await startBusyChat()
  const options = { ...look, reducedMotion: 'reduce' } as const
  let window = await chat.openAgain(options)
  const { page } = window

  async function scan(...parts: string[]): Promise<void> {
    for (const part of parts) await window.page.locator(part).first().waitFor()
    expect(await window.barriers()).toEqual([])
    expect(await window.page.evaluate(() => document.documentElement.scrollWidth - innerWidth)).toBe(0)
  }

  const panel = look.viewport.width < 600 ? [] : ['.children li', '.timeline']
  await scan('.prompt', '.asking', '.child .excerpt', '.report', '.hljs-keyword', ...panel)
  await page.locator('.files button').press('Enter')
  await scan('.diff-line .hljs-keyword')
  await window.tab(/researcher/).click()
  await scan('.option', '.correction')
  if (panel.length === 0) {
    await page.locator('.page-header button').last().click()
    await scan('.children li', '.timeline')
  }
  await page.goto('/#/')
  await scan('.demo')

  window = await newWindow(chat.server, undefined, options)
  await window.page.goto('/')
  await scan('.sign-in')
})
