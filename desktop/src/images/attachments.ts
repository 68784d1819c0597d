// The images that the user has pasted, dropped or picked for a message that is not sent yet.

import { shallowReactive } from 'vue'
import { t } from '../locales'
import { report } from '../shell/alerts'

export const IMAGE_TYPES = ['image/png', 'image/jpeg', 'image/gif', 'image/webp']
const MAX_IMAGES = 20
/** As data URLs they are a third larger, and the server takes 8 MiB. */
const MAX_MEBIBYTES = 5

/** By session, with 0 for the one that is yet to be created. They are too large for the browser's storage. */
const attachments = shallowReactive(new Map<number, readonly File[]>())

export const attachedTo = (sessionId: number): readonly File[] => attachments.get(sessionId) ?? []

export function attach(sessionId: number, files: Iterable<File>): void {
  for (const file of files) {
    const all = [...attachedTo(sessionId), file]
    const fits = all.length <= MAX_IMAGES && all.reduce((sum, { size }) => sum + size, 0) <= MAX_MEBIBYTES * 2 ** 20
    if (!IMAGE_TYPES.includes(file.type)) report(t('images.wrongType', { name: file.name }))
    else if (!fits) report(t('images.tooMuch', { name: file.name, count: MAX_IMAGES, size: MAX_MEBIBYTES }))
    else attachments.set(sessionId, all)
  }
}

export function detach(sessionId: number, place: number): void {
  attachments.set(sessionId, attachedTo(sessionId).toSpliced(place, 1))
}

export function takeAttached(sessionId: number): readonly File[] {
  const files = attachedTo(sessionId)
  attachments.delete(sessionId)
  return files
}

export const dataUrlOf = (file: File): Promise<string> =>
  new Promise((resolve, reject) => {
    const reader = new FileReader()
    reader.onload = () => resolve(String(reader.result))
    reader.onerror = () => reject(new Error(t('images.unreadable', { name: file.name })))
    reader.readAsDataURL(file)
  })
