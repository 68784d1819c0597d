<!-- A call's arguments or result: field by field if it is a JSON object, else as it came. -->
<script setup lang="ts">
import { computed } from 'vue'
import CodeBlock from '../text/CodeBlock.vue'
import { languageOf } from '../text/highlight'
import { asText, fieldsOf } from './json'

const SHORT = 100

const props = defineProps<{ json: string; raw?: boolean }>()

const fields = computed(() => {
  const all = props.raw ? {} : fieldsOf(props.json)
  return Object.entries(all).map(([name, value]) => {
    const text = asText(value) ?? JSON.stringify(value, null, 2)
    const isBlock = name === 'command' || text.length > SHORT || text.includes('\n')
    const language = name === 'command' ? 'bash' : text === value ? languageOf(asText(all.path) ?? '') : 'json'
    return { name, text, isBlock, language }
  })
})
</script>

<template>
  <dl v-if="fields.length">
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
  <CodeBlock v-else :code="json" bounded />
</template>

<style scoped>
dl {
  display: grid;
  grid-template-columns: fit-content(40%) minmax(0, 1fr);
  gap: 2px 14px;
}
.wide {
  grid-column: 1 / -1;
}
</style>
