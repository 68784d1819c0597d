<!-- A text box that grows with its text and submits on Enter, with a line of controls under it. -->
<script setup lang="ts">
import { onMounted, useTemplateRef } from 'vue'

/** `suggestion` is the id of the element that Enter would choose, while there is a list of them. */
const props = defineProps<{
  label: string
  placeholder: string
  tall?: boolean
  focused?: boolean
  suggestion?: string
}>()
const text = defineModel<string>({ required: true })
const box = useTemplateRef('box')

// On a touch screen, focus would raise the keyboard over what the user came to read.
onMounted(() => props.focused && matchMedia('(pointer: fine)').matches && box.value?.focus())

function submit(event: KeyboardEvent): void {
  // Enter also accepts an input method's candidate, which Safari reports only by this key code.
  if (event.shiftKey || event.isComposing || event.keyCode === 229) return
  event.preventDefault()
  box.value?.form?.requestSubmit()
}
</script>

<template>
  <div class="box">
    <slot name="above" />
    <textarea
      ref="box"
      v-model="text"
      :aria-activedescendant="suggestion"
      :class="{ tall }"
      :aria-label="label"
      :placeholder
      @keydown.enter="submit"
    />
    <div class="controls line wrap"><slot /></div>
  </div>
</template>

<style scoped>
.box {
  border: 1px solid var(--line-strong);
  border-radius: 12px;
  background: var(--raised);
  box-shadow: 0 1px 3px #0000000d;
}
.box:has(textarea:focus) {
  border-color: var(--accent);
  box-shadow: 0 0 0 3px var(--accent-soft);
}
textarea {
  display: block;
  width: 100%;
  min-height: 40px;
  max-height: 36vh;
  padding: 11px 14px 4px;
  border: 0;
  outline: 0;
  background: none;
  font-size: 14px;
  resize: none;
  field-sizing: content;
}
.tall {
  min-height: 84px;
}
.controls {
  padding: 4px 8px 8px;
  gap: 6px;
}
</style>
