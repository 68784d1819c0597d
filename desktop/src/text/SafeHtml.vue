<!-- The one place where HTML enters the page, and only through the sanitiser. -->
<script setup lang="ts">
import { onMounted, useTemplateRef, watch } from 'vue'
import { sanitize } from './sanitize'

const props = defineProps<{ html: string; tag: 'div' | 'code' }>()
const host = useTemplateRef<HTMLElement>('host')

const fill = (): void => host.value?.replaceChildren(sanitize(props.html))
onMounted(fill)
watch(() => props.html, fill)
</script>

<template>
  <component :is="tag" ref="host" />
</template>
