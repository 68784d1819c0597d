<!-- Copies a text to the clipboard. -->
<script setup lang="ts">
import { Check, Copy } from '@lucide/vue'
import { useClipboard } from '@vueuse/core'
import { t } from '../locales'
import IconButton from './IconButton.vue'

defineProps<{ text: string }>()

// The clipboard API is missing where the server is reached over plain HTTP.
const { copy, copied } = useClipboard({ legacy: true })
</script>

<template>
  <IconButton :icon="copied ? Check : Copy" :label="t(copied ? 'action.copied' : 'action.copy')" @click="copy(text)" />
</template>
