<!-- What kind of change a file had, and how many lines it was where there are lines to count. -->
<script setup lang="ts">
import { computed } from 'vue'
import { t } from '../locales'
import { labelsOf, type Change } from './labels'
import LineCounts from './LineCounts.vue'

/** `brief` leaves out that a file is new, which its counts suggest. */
const props = defineProps<{ change: Change; brief?: boolean }>()
const labels = computed(() => labelsOf(props.change).filter((label) => !props.brief || label !== 'created'))
</script>

<template>
  <span v-for="label in labels" :key="label" class="chip" :class="{ ask: label === 'uncertain' }">
    {{ t(`diff.${label}`) }}
  </span>
  <LineCounts :added="change.linesAdded" :deleted="change.linesDeleted" />
</template>
