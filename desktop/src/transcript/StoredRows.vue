<!-- The stored rows, of which only those in sight are drawn. Streamed text never redraws them. -->
<script setup lang="ts">
import { Virtualizer } from 'virtua/vue'
import { computed, onBeforeUnmount, onMounted, ref, useTemplateRef, watch } from 'vue'
import type { Place } from './feed'
import type { Row } from './rows'
import StoredRow from './StoredRow.vue'

/** Past this many, the rows outside the virtual list join it. */
const MAX_UNLISTED = 200

const props = defineProps<{
  rows: Row[]
  following: boolean
  scroller: HTMLElement
  startMargin: number
  place?: Place
}>()
const emit = defineEmits<{ leave: [place: Place] }>()

const list = useTemplateRef('list')

// The list guesses a new row's height, which would move the text under someone who is reading the streamed reply
// that the row replaces. So rows that come while the reader has scrolled up are drawn after the list.
const lastListed = ref(props.place?.lastListed)
watch(
  () => props.following,
  (following) => (lastListed.value = following ? undefined : props.rows.at(-1)?.key),
)
const listed = computed(() => {
  const end = lastListed.value ? props.rows.findLastIndex(({ key }) => key === lastListed.value) + 1 : 0
  return end > 0 && props.rows.length - end <= MAX_UNLISTED ? props.rows.slice(0, end) : props.rows
})

/** Tells the list that rows came in at the top, so that it holds the reader's place. */
const shift = ref(false)
watch(
  listed,
  (rows, before) => (shift.value = rows[0]?.key !== before[0]?.key && rows.at(-1)?.key === before.at(-1)?.key),
)

onMounted(() => props.place && list.value?.scrollToIndex(props.place.index, { offset: props.place.offset }))
onBeforeUnmount(() => {
  if (!list.value) return
  const { scrollOffset, cache: heights } = list.value
  const index = list.value.findItemIndex(scrollOffset)
  const offset = scrollOffset - props.startMargin - list.value.getItemOffset(index)
  emit('leave', { index, offset, heights, lastListed: listed.value.at(-1)?.key })
})
</script>

<template>
  <Virtualizer
    ref="list"
    v-slot="{ item: row }"
    :data="listed"
    :cache="place?.heights"
    :shift
    :scroll-ref="scroller"
    :start-margin
    :buffer-size="500"
  >
    <StoredRow :key="row.key" :row />
  </Virtualizer>
  <StoredRow v-for="row in rows.slice(listed.length)" :key="row.key" :row />
</template>
