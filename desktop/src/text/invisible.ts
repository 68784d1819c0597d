// Spells out the characters that cannot be seen, or that change how their neighbours are drawn.

/** Tabs, line ends, and the ordinary and the ideographic space are seen for what they are. */
const INVISIBLE = /(?![\t\n \u3000]|\r\n)[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}]/gu

export const spellOut = (text: string): string =>
  text.replace(INVISIBLE, (found) => `⟨U+${found.codePointAt(0)?.toString(16).toUpperCase().padStart(4, '0')}⟩`)
