<!-- Picks images for a message from the user's files. -->
<script setup lang="ts">
import { ImagePlus } from '@lucide/vue'
import { useFileDialog } from '@vueuse/core'
import IconButton from '../controls/IconButton.vue'
import { t } from '../locales'
import { attach, IMAGE_TYPES } from './attachments'

const props = defineProps<{ sessionId: number }>()
const picker = useFileDialog({ accept: IMAGE_TYPES.join(), reset: true })
picker.onChange((files) => attach(props.sessionId, files ?? []))
</script>

<template>
  <IconButton :icon="ImagePlus" :label="t('images.add')" @click="picker.open()" />
</template>
