<!-- An English text of the server's. In another language the slot words it, and the text is folded below that. -->
<script setup lang="ts">
import { ref } from 'vue'
import { language, t } from '../locales'
import FoldButton from './FoldButton.vue'

defineProps<{ text: string }>()
const open = ref(false)
</script>

<template>
  <p v-if="language === 'en'" class="plain">{{ text }}</p>
  <div v-else>
    <p class="plain"><slot /></p>
    <FoldButton v-model="open" class="opener meta">{{ t('transcript.original') }}</FoldButton>
    <p v-if="open" class="plain meta" lang="en">{{ text }}</p>
  </div>
</template>

<style scoped>
div > .opener {
  width: auto;
  margin-left: -6px;
}
</style>
