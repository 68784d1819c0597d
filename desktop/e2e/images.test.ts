// Images that the user gives, and that a tool reads.

import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { PARENT, startChat } from './rig'

test('images are pasted, dropped and picked, reach the model, and are seen again after a reload', async () => {
  const chat = await startChat()
  const { window, server, model } = chat
  const { page } = window
  const buffer = await page.screenshot({ clip: { x: 0, y: 0, width: 200, height: 100 } })
  const give = (how: 'paste' | 'drop', name: string, type = 'image/png'): Promise<void> =>
    window.box.evaluate(
      (box, { how, name, type, bytes }) => {
        const data = new DataTransfer()
        data.items.add(new File([new Uint8Array(bytes)], name, { type }))
        const bubbles = true
        box.dispatchEvent(
          how === 'paste'
            ? new ClipboardEvent(how, { clipboardData: data, bubbles })
            : new DragEvent(how, { dataTransfer: data, bubbles }),
        )
      },
      { how, name, type, bytes: [...buffer] },
    )
  await give('paste', 'pasted.png')
  await give('drop', 'dropped.png')
  await give('drop', 'notes.pdf', 'application/pdf')
  await window.shows('notes.pdf is not a PNG', page.getByRole('alert'))
  const picker = page.waitForEvent('filechooser')
  await window.button('Add images').click()
  await (await picker).setFiles({ name: 'picked.png', mimeType: 'image/png', buffer })
  await window.button('Remove picked.png').click()
  await window.send('What are these?')
  await window.shows(/next step\s+What are these/)

  writeFileSync(join(server.workspace, 'shot.png'), buffer)
  chat.turn.call(['read_file', { path: 'shot.png' }])
  expect(JSON.stringify((await model.next(PARENT)).request).match(/data:image\/png/g)).toHaveLength(3)
  await page.reload()
  const widths = (): Promise<number[]> =>
    window.transcript.locator('img').evaluateAll((all: HTMLImageElement[]) => all.map((image) => image.naturalWidth))
  await expect.poll(widths).toEqual([200, 200, 200])
  await window.button('Image 2').click()
  await window.dialog.getByRole('img', { name: 'Image 2' }).waitFor()
  expect(await window.barriers()).toEqual([])
})
