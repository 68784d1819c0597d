<!-- Plain text, of which only the beginning shows at first if it is long. -->
<script setup lang="ts">
import { computed } from 'vue'
import { formatCount, t } from '../locales'

const SHOWN_LINES = 10
const SHOWN_CHARACTERS = 900

const props = defineProps<{ text: string }>()
const open = defineModel<boolean>({ required: true })

const beginning = computed(() => props.text.slice(0, SHOWN_CHARACTERS).split('\n').slice(0, SHOWN_LINES).join('\n'))
// Folding away a few words would save no room.
const folds = computed(() => props.text.length > beginning.value.length * 1.3)
</script>

<template>
  <div>
    <p class="plain">{{ folds && !open ? `${beginning}…` : text }}</p>
    <button v-if="folds" type="button" class="button quiet small" :aria-expanded="open" @click="open = !open">
      {{ open ? t('action.less') : t('transcript.whole', { shown: formatCount(text.length) }) }}
    </button>
  </div>
</template>

<style scoped>
.button {
  margin: 4px 0 0 -8px;
}
</style>
