<!-- The lines of one file's change, in a list that draws only those in sight. -->
<script setup lang="ts">
import { Virtualizer } from 'virtua/vue'
import { computed } from 'vue'
import DiffLine from './DiffLine.vue'
import type { Change } from './labels'
import { linesOf } from './lines'

const props = defineProps<{ change: Change }>()
const lines = computed(() => linesOf(props.change))
</script>

<template>
  <div class="diff" tabindex="0" role="group" :aria-label="change.path">
    <Virtualizer v-slot="{ item: line, index }" :data="lines" :item-size="20">
      <DiffLine :key="index" :line :path="change.path" />
    </Virtualizer>
  </div>
</template>

<style scoped>
.diff {
  overflow-y: auto;
  overflow-anchor: none;
}
</style>
