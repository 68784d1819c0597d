// An axe scan of each screen, in both themes and languages, wide and at a phone's width.

import { join } from 'node:path'
import { expect, test } from 'vitest'
import type { Session } from '../src/server/wire'
import { newWindow } from './rig'
import { startBusyChat, startTroubledChat } from './rig/scene'
import type { Window } from './rig/window'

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

const SCANNED = LOOKS.slice(0, PICTURES ? 4 : 2)

/** The scan waits for the parts that it is given. */
const scannerOf =
  (window: Window, look: string) =>
  async (screen: string, ...parts: string[]): Promise<void> => {
    for (const part of parts) await window.page.locator(part).first().waitFor()
    if (PICTURES) await window.page.screenshot({ path: join(PICTURES, `${look} ${screen}.png`) })
    expect.soft(await window.barriers(), screen).toEqual([])
    expect.soft(await window.page.evaluate(() => document.documentElement.scrollWidth - innerWidth), screen).toBe(0)
  }

test.each(SCANNED)(
  'nothing serious stands in the way, and nothing overflows: %s',
  async (name, look) => {
    const chat = await startBusyChat()
    const options = { ...look, reducedMotion: 'reduce' } as const
    const isNarrow = look.viewport.width < 600
    const window = await chat.openAgain(options)
    const { page } = window
    const scan = scannerOf(window, name)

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

    const stranger = await newWindow(chat.server, undefined, options)
    await stranger.page.goto('/')
    await scannerOf(stranger, name)('sign-in', '.sign-in')
  },
  400_000,
)

test.each(SCANNED)(
  'nor where things have gone wrong, nor in a menu or a dialog: %s',
  async (name, look) => {
    const chat = await startTroubledChat()
    const window = await chat.openAgain({ ...look, reducedMotion: 'reduce' })
    const { page } = window
    const scan = scannerOf(window, name)
    const isNarrow = look.viewport.width < 600
    async function scanOpened(screen: string, opener: string, part: string): Promise<void> {
      await page.locator(opener).last().click()
      await scan(screen, part)
      await page.keyboard.press('Escape')
    }

    await scan('trouble', '.output', '.thumbnail img', '.queued')
    await scanOpened('image', '.thumbnail', '.whole img')
    await scanOpened('models', '.composer .model', '.menu')
    await page.locator('.page-header .actions').click()
    await scanOpened('deleting', '.menu .bad', '.modal')
    await page.locator('.composer .stop').click()
    await page.locator('.report .fold:has([data-state=COMPLETED])').press('Enter')
    await page.locator('[data-tool=write_file] .fold').press('Enter')
    await scan('stopped', '[data-state=STOPPED]', '.details')
    await page.locator('.page-header .review').click()
    await scan('labels', '.branches .error', '.changed-files .chip')
    await scanOpened('tabs', '.strip .all', '.menu')
    await page.locator('.branches .button').first().click()
    await page.locator('header.bar .button').click()
    await page.locator('.modal .primary').click()
    await scan('undone', '.modal [role=status] .paths')
    await page.keyboard.press('Escape')
    if (isNarrow) await page.locator('.page-header button').last().click()
    await scanOpened('side task', '.side-tasks header button', '.modal textarea')

    await page.goto(`/#/audit/${chat.id}`)
    await scan('audited transcript', '.thumbnail img')
    await page.goto('/#/sessions/999')
    await scan('missing', '.empty a')
    if (isNarrow) await page.locator('.opener').click()
    await scanOpened('settings', '.sidebar > :last-child [aria-haspopup]', '.menu')
    const local = { executionMode: 'LOCAL', workspace: chat.server.workspace }
    await page.goto(`/#/sessions/${(await chat.server.api<Session>('POST', '/sessions', local)).id}`)
    await scanOpened('executor', '.page-header .local', '.modal pre')
    await chat.server.kill()
    await window.page.locator('.composer textarea').fill('Hello')
    await page.keyboard.press('Enter')
    await scan('offline', '.shell > .offline', '.alert')
  },
  400_000,
)
