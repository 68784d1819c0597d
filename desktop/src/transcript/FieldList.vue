<!-- A call's arguments or result: field by field if it is a JSON object, else as it came. -->
<script setup lang="ts">
import stripAnsi from 'strip-ansi'
import { computed } from 'vue'
import CodeBlock from '../text/CodeBlock.vue'
import { languageOf } from '../text/highlight'
import { spellOut } from '../text/invisible'
import { asText, fieldsOf } from './json'

const SHORT = 100

/** `exact` leaves nothing out and nothing unseen. */
const props = defineProps<{ json: string; raw?: boolean; exact?: boolean }>()

const shown = (text: string): string => (props.exact ? spellOut(text) : stripAnsi(text))

const fields = computed(() => {
  const all = props.raw ? {} : fieldsOf(props.json)
  return Object.entries(all).map(([name, value]) => {
    const text = shown(asText(value) ?? JSON.stringify(value, null, 2))
    const isBlock = name === 'command' || text.length > SHORT || text.includes('\n')
    const language =
      name === 'command' ? 'bash' : typeof value === 'string' ? languageOf(asText(all.path) ?? '') : 'json'
    return { name: shown(name), text, isBlock, language }
  })
})
</script>

<template>
  <dl v-if="fields.length" :class="{ exact }">
    <template v-for="{ name, text, isBlock, language } in fields" :key="name">
      <dt class="muted" :class="{ wide: isBlock }">
        <code class="plain">{{ name }}</code>
      </dt>
      <dd :class="{ wide: isBlock }">
        <CodeBlock v-if="isBlock" :code="text" :language bounded />
        <code v-else class="plain">{{ text }}</code>
      </dd>
    </template>
  </dl>
  <CodeBlock v-else :code="shown(json)" bounded />
</template>

<style scoped>
dl {
  display: grid;
  grid-template-columns: fit-content(40%) minmax(0, 1fr);
  gap: 2px 14px;
}
/* Right-to-left letters would reorder the words around them, and no part may be out of sight. */
.exact :deep(code) {
  direction: ltr;
  unicode-bidi: bidi-override;
}
.exact :deep(pre.bounded) {
  max-height: none;
}
.wide {
  grid-column: 1 / -1;
}
</style>
