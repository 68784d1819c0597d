<!-- Code, highlighted where its language is known. -->
<script setup lang="ts">
import { computed } from 'vue'
import { highlight } from './highlight'
import SafeHtml from './SafeHtml.vue'

const props = defineProps<{ code: string; language?: string }>()
const html = computed(() => highlight(props.code, props.language ?? ''))
</script>

<template>
  <SafeHtml v-if="html" tag="code" :html />
  <code v-else>{{ code }}</code>
</template>

<style>
:is(.hljs-keyword, .hljs-doctag, .hljs-name, .hljs-selector-tag) {
  color: var(--turn);
}
:is(.hljs-string, .hljs-regexp, .hljs-addition) {
  color: var(--string);
}
:is(.hljs-number, .hljs-literal, .hljs-type, .hljs-built_in, .hljs-symbol) {
  color: var(--ask);
}
:is(.hljs-title, .hljs-attr, .hljs-attribute, .hljs-section, .hljs-selector-class) {
  color: var(--accent);
}
:is(.hljs-comment, .hljs-meta, .hljs-quote) {
  color: var(--muted);
}
.hljs-deletion {
  color: var(--bad);
}
</style>
