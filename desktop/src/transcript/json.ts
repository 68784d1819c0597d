// Reads tool arguments and results, which come from a model or a tool and may hold anything.

export type Fields = Readonly<Record<string, unknown>>

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    return undefined
  }
}

export const isFields = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value)

/** The fields of a JSON object, and none for any other text. */
export function fieldsOf(text: string | undefined): Fields {
  const value = parseJson(text ?? '')
  return isFields(value) ? value : {}
}

export const asText = (value: unknown): string | undefined => (typeof value === 'string' ? value : undefined)

/** Models send ids as numbers and as numeric strings. */
export function asCount(value: unknown): number | undefined {
  const count = typeof value === 'string' && value.trim() ? Number(value) : value
  return typeof count === 'number' && Number.isSafeInteger(count) ? count : undefined
}

export const objectsOf = (list: unknown): Fields[] => (Array.isArray(list) ? list.filter(isFields) : [])

export const textsOf = (list: unknown): string[] =>
  Array.isArray(list) ? list.filter((item) => typeof item === 'string') : []
