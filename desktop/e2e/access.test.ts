// An axe scan of each screen, in both themes and languages, wide and at a phone's width.

import { join } from 'node:path'
import { expect, test } from 'vitest'
import { newWindow } from './rig'
import { startBusyChat } from './rig/scene'

const [WIDE, NARROW] = [
  { viewport: { width: 1360, height: 1400 } },
  { viewport: { width: 360, height: 1800 }, hasTouch: true },
]
const LOOKS = [
  ['light, English and wide', { colorScheme: 'light', locale: 'en-US', ...WIDE }],
  ['dark, Chinese and narrow', { colorScheme: 'dark', locale: 'zh-CN', ...NARROW }],
  ['dark, Chinese and wide', { colorScheme: 'dark', locale: 'zh-CN', ...WIDE }],
  ['light, English and narrow', { colorScheme: 'light', locale: 'en-US', ...NARROW }],
] as const

/** A folder that gets a picture of each screen, in two more looks than are scanned without it. */
const PICTURES = process.env.DESKTOP_PICTURES

test.each(LOOKS.slice(0, PICTURES ? 4 : 2))(
  'nothing serious stands in the way, and nothing overflows: %s',
  async (name, look) => {
    const chat = await startBusyChat()
    const options = { ...look, reducedMotion: 'reduce' } as const
    const isNarrow = look.viewport.width < 600
    let window = await chat.openAgain(options)
    const { page } = window

    async function scan(screen: string, ...parts: string[]): Promise<void> {
      for (const part of parts) await window.page.locator(part).first().waitFor()
      if (PICTURES) await window.page.screenshot({ path: join(PICTURES, `${name} ${screen}.png`) })
      expect.soft(await window.barriers(), screen).toEqual([])
      expect.soft(await window.page.evaluate(() => document.documentElement.scrollWidth - innerWidth), screen).toBe(0)
    }

    await scan(
      'chat',
      '.prompt .diff-line',
      '.asking',
      '.report',
      '.hljs-keyword',
      ...(isNarrow ? [] : ['.children li', '.timeline']),
    )
    await page.locator('[data-tool=subagent_followup] [aria-haspopup]').press('Enter')
    await scan('steering menu', '.menu')
    await page.getByRole('menuitem').nth(2).click()
    await scan('steering', '.modal .paths')
    await page.keyboard.press('Escape')
    await page.locator('.composer textarea').fill('@')
    await scan('mentions', '.mentions')
    await page.locator('.mentions li').first().click()
    await scan('addressee', '.addressee')
    await page.locator('.composer [aria-haspopup]').first().click()
    await page.getByRole('menuitem').click()
    await scan('remembered approvals', '.modal p.muted')
    await page.keyboard.press('Escape')

    await page.locator('[data-tool=write_file] .files button').press('Enter')
    await scan('diff', '.diff-line .hljs-keyword')
    await page.locator('.page-header .review').click()
    await scan('review', '.branches', '.changed-files .diff-line')
    await window.tab(/Find out/).click()
    await scan('child', '.option', '.correction')
    if (isNarrow) {
      await page.locator('.page-header button').last().click()
      await scan('panel', '.children li', '.timeline')
      await page.keyboard.press('Escape')
      await page.locator('.opener').click()
      await scan('sessions', '.sessions .actions')
      expect(await page.locator('.sessions .actions').evaluate((button) => getComputedStyle(button).opacity)).toBe('1')
    }
    await page.goto('/#/audit')
    await scan('audit', 'tbody tr')
    await page.goto('/#/')
    await scan('home', '.demo')

    window = await newWindow(chat.server, undefined, options)
    await window.page.goto('/')
    await scan('sign-in', '.sign-in')
  },
  400_000,
)
